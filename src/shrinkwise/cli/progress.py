"""A progress bar for each pass over a large file, on a terminal only."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack

from shrinkwise.files import Batch


class Progress(ExitStack):
    """Leaving the `with` block clears any bar, so that a message starts on a clean line."""

    def __init__(self, *, shown: bool) -> None:
        super().__init__()
        self._shown = shown and sys.stderr.isatty()
        self._total: int | None = None

    def track(self, batches: Iterable[Batch], action: str) -> Iterator[Batch]:
        if not self._shown:
            yield from batches
            return
        from tqdm import tqdm

        bar = tqdm(desc=action, total=self._total, unit=" rows", unit_scale=True, leave=False)
        self.callback(bar.close)
        with bar:
            for batch in batches:
                yield batch
                bar.update(len(batch))
            self._total = bar.n
