"""The model of a whole table: one fit, or one for each `by` group."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from shrinkwise.core.arrays import Selection, slices
from shrinkwise.core.design import Coefficients
from shrinkwise.core.parallel import in_parallel, one_blas_thread
from shrinkwise.core.plan import run, scan_rows
from shrinkwise.core.rows import CHUNK_ROWS, Rows
from shrinkwise.methods.problem import Fit
from shrinkwise.models.fitting import fit_group
from shrinkwise.models.group import GroupModel
from shrinkwise.models.part import Part
from shrinkwise.models.settings import Settings
from shrinkwise.models.stacks import fit_stacks
from shrinkwise.models.status import Status
from shrinkwise.noise.model import NoiseModel

T = TypeVar("T")


@dataclass(frozen=True)
class TableModel:
    settings: Settings
    overall: GroupModel
    """With `by`, it serves the rows whose group is missing or new."""
    groups: dict[str, GroupModel]

    def model_for(self, group: str | None) -> GroupModel:
        return self.overall if group is None else self.groups.get(group, self.overall)

    def coefficients(self, group: GroupModel) -> Coefficients | None:
        """A group's regression, for results in the user's units."""
        found, scale = group.rule and group.rule.coefficients(), self.settings.scale
        if not found or found.link != "identity":
            return found or None
        link = "log" if scale.log else found.link
        return replace(found, values=found.values * scale.per, se=found.se * scale.per, link=link)

    def map_parts(self, function: Callable[[Part], T], rows: Rows) -> Iterator[T]:
        """Call `function` on each set of rows that are treated alike, a chunk at most, on every core."""

        @np.errstate(all="ignore")
        def on_chunk(chunk: tuple[str | None, Any, Rows | None]) -> list[T]:
            group, at, piece = chunk
            piece = piece or rows[at]
            with one_blas_thread(len(piece)):
                return [function(part) for part in self._parts(group, at, piece)]

        if rows.by is None:
            chunks: list[Any] = [(None, at, piece) for at, piece in rows.chunks]
        else:
            groups = rows.by.groups()
            chunks = [(name, at[run], None) for name, at in groups for run in slices(len(at), CHUNK_ROWS)]
        return (result for results in in_parallel(on_chunk, chunks, len(rows)) for result in results)

    def _parts(self, group: str | None, chunk: Selection, rows: Rows) -> Iterator[Part]:
        """`rows` are at `chunk` in the table."""
        settings, model = self.settings, self.model_for(group)
        for part in model.parts(settings.family, rows):
            at: Selection = chunk
            if not isinstance(part.at, slice):
                at = part.at + chunk.start if isinstance(chunk, slice) else chunk[part.at]
            is_new = rows.by is not None and model is self.overall and part.status == Status.OK
            status = Status.UNSEEN_GROUP if is_new else part.status
            yield replace(part, at=at, status=status, bounds=settings.bounds, max_move=settings.max_move)


@np.errstate(all="ignore")
def fit_in_memory(settings: Settings, fit: Fit, rows: Rows) -> TableModel:
    with one_blas_thread(len(rows)):
        overall = run(fit_group(settings, fit, whole_table=True), partial(scan_rows, rows))
    # A fit that learnt from no rows holds at most a bound on the variance, which is no estimate to lend.
    noise = overall.noise if overall.count else None
    return TableModel(settings, overall, fit_groups(settings, fit, noise, rows))


@np.errstate(all="ignore")
def fit_groups(settings: Settings, fit: Fit, noise: NoiseModel | None, rows: Rows) -> dict[str, GroupModel]:
    """Fit each `by` group of rows that are at hand. One sort splits them for every pass."""
    if rows.by is None:
        return {}

    from tqdm import tqdm

    def fit_rows(part: Rows) -> GroupModel:
        return run(fit_group(settings, fit, False, noise), partial(scan_rows, part))

    models = fit_stacks(settings, fit, rows)
    others = [(name, at) for name, at in rows.by.groups() if name is not None and name not in models]
    progress = tqdm(others, desc="Fitting", unit=" groups", delay=2, disable=None, leave=False)
    models |= {name: fit_rows(rows[at]) for name, at in progress}
    return {name: models[name] for name in sorted(models)}
