"""Check the options of any call, and run its fit."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from shrinkwise.api.model import Model
from shrinkwise.api.options import Bounds, Sizes, checked_bounds, checked_sizes, given_options, kind_of_target
from shrinkwise.api.result import Result
from shrinkwise.core.plan import Summarise, scan_rows
from shrinkwise.errors import InputError, unknown
from shrinkwise.methods.problem import Fit
from shrinkwise.methods.registry import Method
from shrinkwise.methods.structure.methods import structured_form
from shrinkwise.models.settings import Scale, Settings
from shrinkwise.models.streamed import Finish, Split, fit_in_passes
from shrinkwise.models.table import fit_in_memory
from shrinkwise.observations.arguments import one_time, savable
from shrinkwise.observations.base import Observed, number
from shrinkwise.observations.grouped import Grouped
from shrinkwise.observations.layout import PARTS, KnownTotal, Layout
from shrinkwise.observations.places import as_place
from shrinkwise.observations.table import gather, opened, read_table
from shrinkwise.results.benchmark import benchmark
from shrinkwise.tables.columns import Column, Columns
from shrinkwise.tables.engines.base import Rehearsal
from shrinkwise.tables.sources import Source, as_source


@dataclass(frozen=True)
class Request:
    """A call's arguments, apart from its table. `layout.toward` may still be a keyword."""

    method: Method
    layout: Layout
    sizes: Sizes | None = None
    level: float = 0.95
    per: float | None = None
    bounds: Bounds | None = None
    max_move: float | None = None
    total: Any = None
    total_weights: Column = None
    total_by: Column = None

    @staticmethod
    def of(method: Method, arguments: Mapping[str, Any]) -> "Request":
        """Sort a public function's `locals()` into columns and settings."""
        given, settings = given_options(arguments), Request.__match_args__[2:]
        for name in given.keys() - {"observed", "data", "method", *PARTS, *settings}:
            raise unknown("option", name, [*PARTS, *settings])
        if "biased" in given and "toward" in given:
            raise InputError("the biased estimate is the target, so toward can't be given too")
        if "total" not in given and given.keys() & {"total_weights", "total_by"}:
            raise InputError('total_weights and total_by need the total itself, or total="raw"')
        columns = {name: given[name] for name in PARTS if name in given}
        if isinstance(factors := columns.get("factors"), list | tuple | Mapping) and not factors:
            del columns["factors"]
        columns["near"], columns["over"] = as_place(given.get("near")), one_time(given.get("over"))
        layout = Layout(arguments["observed"], **columns)
        return Request(method, layout, **{name: given[name] for name in settings if name in given})

    def result(self, data: Any) -> Result:
        """Fit a table in memory, and shrink its rows."""
        layout, columns, units = opened(self.layout, data, fitting=True)
        layout, settings, fit = self._checked(layout, columns)
        table = read_table(layout, columns, settings.scale, units)
        fitted = fit_in_memory(settings, fit, table.rows)
        result = Result(Model(fitted, table.layout), table, in_sample=True)
        if self.total is None:
            return result
        return result.adding_up_to(self.total, weights=self.total_weights, by=self.total_by)

    def model(self, data: Any) -> Model:
        """Fit a table wherever it is."""
        source = None if isinstance(self.layout.observed, Grouped) else as_source(data)
        if self.total is not None:
            return self._model_with_total(data if source is None else self._gathered(source))
        if source is None:
            return self.result(data).model
        columns = Rehearsal(source.sample())
        layout, settings, fit = self._checked(self.layout, columns)
        read = partial(layout.read, scale=settings.scale)

        def scan(summarise: Summarise) -> Any:
            found = source.scan(lambda piece: (len(piece), scan_rows(read(piece), summarise)))
            if not found or not found[0]:
                raise InputError("the table has no rows")
            return found[1]

        def deal(split: Split, finish: Finish, partitions: int) -> Any:
            return source.scan_in_partitions(lambda piece: split(read(piece)), finish, partitions)

        fitted = fit_in_passes(settings, fit, scan, None if layout.by is None else deal)
        return Model(fitted, layout.without_arrays(columns))

    def _model_with_total(self, data: Any) -> Model:
        result = replace(self, total=None).result(data)
        known, _ = benchmark(result._estimates, self.total, self.total_weights, self.total_by)
        columns = result._estimates.table.columns()
        known = replace(known, weights=savable(known.weights, columns), by=savable(known.by, columns))
        return Model(result.model._fitted, replace(result.model._layout, known_total=known))

    def _gathered(self, source: Source) -> Any:
        """The columns that the fit and its total read, in memory."""
        columns = Rehearsal(source.sample())
        layout, settings, _ = self._checked(self.layout, columns)
        layout.read(columns, settings.scale)
        KnownTotal(self.total_weights, self.total_by).read(columns)
        if not isinstance(self.total, Mapping) and not (isinstance(self.total, str) and self.total == "raw"):
            columns.numbers(self.total, "total")
        return gather(source, list(columns.read))

    def _checked(self, layout: Layout, columns: Columns) -> tuple[Layout, Settings, Fit]:
        observed = layout.observed
        if not isinstance(observed, Observed):
            raise InputError(
                "the first argument says what was observed, such as sw.Normal(estimate, se) or "
                f"sw.Binomial(successes, trials); got a {type(observed).__name__}"
            )
        toward, family = kind_of_target(layout, columns), observed.distribution
        is_keyword = toward != "given" and layout.toward is not None
        layout = (replace(layout, toward=None) if is_keyword else layout).resolved(columns)
        method = structured_form(self.method) if layout.has_structure else self.method
        method.check(family, toward)
        if toward == "given" and layout.has_covariates:
            raise InputError("a given target leaves nothing for covariates to fit; drop one, or use combine")
        if layout.error_covariance is not None and not family.has_constant_variance:
            raise InputError(
                f"error_covariance is for estimates with known variances, not {family.name} data"
            )
        if self.per is not None and not observed.is_rate:
            raise InputError("per is for counts, whose results are rates")
        scale = Scale(1 if self.per is None else number(self.per, "per"), observed.is_ratio)
        settings = Settings(
            family,
            self.method.name,
            toward,
            scale,
            observed.is_rate,
            number(self.level, "level", 0, 1),
            checked_bounds(self.bounds, scale, family.range),
            math.inf if self.max_move is None else number(self.max_move, "max_move"),
            observed.estimated_variances,
            observed.common_df,
            checked_sizes(self.sizes),
            layout.structure(columns),
        )
        return layout, settings, method.fit
