"""Fit a long table without holding it, if its rows fall into far fewer cells of equal levels and time.

A sample gives the regression and the rows' own variance. Given those, a cell's weighted mean says all that
its rows do about the terms.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shrinkwise.core.arrays import Codes, Values
from shrinkwise.core.design import Design
from shrinkwise.core.labels import Labels
from shrinkwise.core.newton import iterations
from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Rows, Structure
from shrinkwise.families import NormalFamily
from shrinkwise.methods.structure.fitting import fit_rows
from shrinkwise.methods.structure.mixed import MixedModel
from shrinkwise.methods.structure.summary import effects_of
from shrinkwise.methods.structure.variances import Criterion
from shrinkwise.prior.predictor import Predictor
from shrinkwise.prior.terms.effects import Effects
from shrinkwise.prior.terms.seen import Seen, cell_keys
from shrinkwise.prior.terms.sites import Sites, excess_variance, surprise
from shrinkwise.summaries.overview import Overview

_MOST_GATHERED = 2**21
_SAMPLED_CELLS, _SAMPLED_ROWS = 10_000, 500_000
# With fewer, most rows have a real say in their own predictions, and the model would list them anyway.
_ROWS_IN_A_CELL = 30


class _LeastKeys:
    """The least of the cells' keys, which are a random sample of them and show how many there are."""

    def __init__(self, keys: Codes) -> None:
        keys = np.sort(keys)
        self.keys = keys[np.append(True, keys[1:] != keys[:-1])][:_SAMPLED_CELLS]
        self.share = self.keys[-1] / 2**64 + 0.5 if len(self.keys) == _SAMPLED_CELLS else 1

    def __add__(self, other: "_LeastKeys") -> "_LeastKeys":
        return _LeastKeys(np.append(self.keys, other.keys))


@dataclass(frozen=True)
class _Cells:
    """Pieces of a table of cells, which wait to be merged until they outnumber the first of them."""

    pieces: list[Rows]

    def __add__(self, other: "_Cells") -> "_Cells":
        both = _Cells(self.pieces + other.pieces)
        return _Cells([both.merged()]) if sum(map(len, both.pieces[1:])) > len(both.pieces[0]) else both

    def merged(self) -> Rows:
        rows = Rows.concatenate(self.pieces)
        _, first, cell = np.unique(cell_keys(rows), return_index=True, return_inverse=True)
        noise = 1 / np.bincount(cell, 1 / rows.noise)
        return replace(rows[first], value=noise * np.bincount(cell, rows.value / rows.noise), noise=noise)


def fit_pooled(
    overview: Overview, structure: Structure, predictor: Predictor, criterion: Criterion
) -> Plan[tuple[MixedModel, Effects] | None]:
    """The sample's model and the table's effects. None if pooling would save little."""
    anchor = overview.anchor
    if overview.count <= _MOST_GATHERED or anchor.place is not None or anchor.area is not None:
        return None
    # If the groups alone are too many, no pass need count the cells.
    if anchor.within is not None and len(anchor.within.names) * _ROWS_IN_A_CELL > overview.count:
        return None
    least = yield lambda rows: _LeastKeys(cell_keys(rows))
    if len(least.keys) / least.share * _ROWS_IN_A_CELL > overview.count:
        return None
    sample = Rows.concatenate((yield partial(_sample, least.keys, _SAMPLED_ROWS / overview.count)))
    model = fit_rows(sample, Structure(within="cell"), predictor, criterion)
    regression = replace(effects_of(model, structure), terms=())
    effects, last = None, None
    means = Predictor(NormalFamily(), 0, design=predictor.design and Design())
    for _ in iterations(30, "the pooled terms"):
        cells = (yield partial(_pool, regression, effects)).merged()
        pools = effects_of(fit_rows(cells, structure, means, criterion, overview.count), structure)
        coefficients = regression.predictor.coefficients.copy()
        coefficients[:1] += pools.predictor.coefficients
        predicts = replace(regression.predictor, coefficients=coefficients)
        slopes = pools.slopes + regression.slopes
        effects = replace(
            regression, predictor=predicts, terms=pools.terms, slopes=slopes, overlap=pools.overlap
        )
        is_linear = predictor.family.has_constant_variance and not criterion.resistant
        if is_linear or (last is not None and np.mean((cells.value - last) ** 2 / cells.noise) < 0.05):
            break
        last = cells.value
    assert effects is not None
    rows = Rows.concatenate((yield lambda rows: [rows[effects.without_own(rows)[2]]]))
    seen = Seen.of(rows, *effects.without_own(rows, most=np.inf)[:2])
    return model, replace(effects, seen=seen, lists_all=False)


def _sample(keys: Codes, share: float, rows: Rows) -> list[Rows]:
    """Rows of the sampled cells, with the cell as their only group."""
    cells = cell_keys(rows)
    at = np.flatnonzero(cells <= keys[-1])
    rng = np.random.default_rng(int(cells[0]) % 2**32)
    at = np.sort(rng.permutation(at)[: int(share * len(rows) + rng.random())])
    used, codes = np.unique(cells[at], return_inverse=True)
    return [replace(rows[at], within=Labels(codes, used.astype(str)), factors=None, time=None)]


def _pool(regression: Effects, effects: Effects | None, rows: Rows) -> _Cells:
    """The rows' sites less the regression, by cell. Before any `effects`, no row is known to be far."""
    predictor, offset = regression.predictor, regression.forecast(rows)[0]
    excess: Values = 0.0
    if effects is None:
        sites = Sites.raw(predictor, rows)
    else:
        linear, variance = effects.forecast(rows)
        sites = Sites.under(predictor, rows, linear, variance + effects.variance)
        if not effects.plain:
            apart = surprise(predictor, sites.values - linear, sites.noise)
            excess = excess_variance(apart, sites.noise + variance + effects.variance)
    noise = sites.noise + regression.variance + excess
    cells = Rows(sites.values - offset, noise, within=rows.within, factors=rows.factors, time=rows.time)
    return _Cells([_Cells([cells]).merged()])
