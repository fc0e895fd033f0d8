"""Fit a table that is not in memory, holding only a bounded part of it at any time."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from shrinkwise.core.arrays import Codes
from shrinkwise.core.labels import Labels, Names
from shrinkwise.core.plan import Plan, Scan, Summarise, run
from shrinkwise.core.rows import Rows
from shrinkwise.methods.problem import Fit
from shrinkwise.models.fitting import fit_group, fit_noise
from shrinkwise.models.group import GroupModel
from shrinkwise.models.settings import Settings
from shrinkwise.models.table import TableModel, fit_groups

Split: TypeAlias = Callable[[Rows], dict[int, Rows]]
Finish: TypeAlias = Callable[[list[Rows]], Any]
ScanInPartitions: TypeAlias = Callable[[Split, Finish, int], Any]
"""Deal every piece into so many partitions, call a function on the parts of each, and merge the results."""

# A partition is some whole `by` groups, fitted in one process's memory.
PARTITION_ROWS = 2**20
PARTITION_GROUPS = 256
# A group with a smaller share of the table has too few rows in each chunk to be worth a summary.
_LARGE_SHARE = 1 / 32


@np.errstate(all="ignore")
def fit_in_passes(settings: Settings, fit: Fit, scan: Scan, deal: ScanInPartitions | None) -> TableModel:
    """Large `by` groups share each pass, and small ones go to partitions by `deal`: None if there is no `by`.

    The summaries of small groups would outweigh their rows. From a partition, only the models are kept.
    """
    overall = fit_group(settings, fit, whole_table=True)
    if deal is None:
        return TableModel(settings, run(overall, scan), {})
    counts = scan(lambda rows: rows.by and rows.by.counts())
    most_in_a_partition = min(PARTITION_ROWS, _LARGE_SHARE * sum(counts.values()))
    small = {name: count for name, count in counts.items() if count <= most_in_a_partition}
    noise = run(fit_noise(settings), scan)
    large = {name: fit_group(settings, fit, False, noise) for name in counts.keys() - small}
    fits = _in_step({None: overall} | large, scan)
    if small:
        names = np.array(sorted(small))
        shares = np.maximum([small[name] for name in names.tolist()], PARTITION_ROWS // PARTITION_GROUPS)
        partitions = (np.cumsum(shares) - shares) // PARTITION_ROWS
        fits |= deal(
            partial(_split, names, partitions),
            lambda parts: fit_groups(settings, fit, noise, Rows.concatenate(parts)),
            int(partitions[-1]) + 1,
        )
    return TableModel(settings, fits[None], {name: fits[name] for name in sorted(counts)})


def _split(names: Names, partitions: Codes, rows: Rows) -> dict[int, Rows]:
    """`partitions` numbers that of each of `names`, from 0 and with no gaps."""
    assert rows.by is not None
    codes = np.append(partitions, -1)[rows.by.locate(names)]
    dealt = Labels(codes, np.arange(partitions[-1] + 1).astype(str))
    return {int(partition): rows[at] for partition, at in dealt.groups() if partition is not None}


def _in_step(plans: dict[str | None, Plan[GroupModel]], scan: Scan) -> dict[Any, GroupModel]:
    """Run a plan for each `by` group, sharing passes. The plan under None sees every row."""
    models: dict[str | None, GroupModel] = {}
    summaries: dict[str | None, Any] = {}
    while True:
        wanted = {}
        for group in plans.keys() - models.keys():
            try:
                wanted[group] = plans[group].send(summaries.get(group))
            except StopIteration as finished:
                models[group] = finished.value
        if not wanted:
            return models
        summaries = scan(partial(_summarise_groups, wanted))


def _summarise_groups(wanted: dict[str | None, Summarise], rows: Rows) -> dict[str | None, Any]:
    assert rows.by is not None
    summaries: dict[str | None, Any] = {None: wanted[None](rows)} if None in wanted else {}
    for group, at in rows.by.groups():
        if group is not None and group in wanted:
            summaries[group] = wanted[group](rows[at])
    return summaries
