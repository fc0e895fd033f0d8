"""The result of a fit, or of applying a model: what a user may ask of it, and who answers."""

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NoReturn

import numpy as np
from numpy.typing import NDArray

from shrinkwise.atomic import replacing
from shrinkwise.core.arrays import Array
from shrinkwise.decisions.best import contest
from shrinkwise.decisions.joint import draws
from shrinkwise.decisions.lift import Lift, lift
from shrinkwise.decisions.probability import probability
from shrinkwise.decisions.ranks import rank_columns
from shrinkwise.decisions.totals import Total, mean, total
from shrinkwise.diagnostics.heterogeneity import heterogeneity
from shrinkwise.diagnostics.risk import risks
from shrinkwise.errors import InputError
from shrinkwise.estimators.heterogeneity import Heterogeneity
from shrinkwise.models.status import Status
from shrinkwise.observations.base import number
from shrinkwise.observations.table import Table
from shrinkwise.present.answers import Asked
from shrinkwise.present.pages import notebook_table, write_report
from shrinkwise.present.subject import Subject
from shrinkwise.present.summary import record
from shrinkwise.results.benchmark import benchmark, moved_table
from shrinkwise.results.effects import effect_columns
from shrinkwise.results.estimates import Estimates
from shrinkwise.tables.columns import Column
from shrinkwise.tables.frames import Coded, new_frame, with_columns

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from shrinkwise.api.model import Model


class Result:
    """Shrunken estimates for each row, with their errors, and the model behind them.

    `shrink`, `combine`, `regress` and `Model.apply` make one. It can't be changed. Its arrays are in the
    order of the input, and all but `estimate` are computed on first use. Print it for a summary.

    Examples
    --------
    >>> import shrinkwise as sw
    >>> fit = sw.shrink(sw.Normal([2.0, -1.0, 0.5, 4.0], se=[1, 1, 2, 3]), method="ure", toward=0)
    >>> fit.shrinkage.round(2)
    array([0.5, 0.5, 0.8, 0.9])
    """

    _model: "Model"
    _estimates: Estimates

    def __init__(self, model: "Model", table: Table, *, in_sample: bool) -> None:
        estimates = Estimates(model._fitted, table, in_sample=in_sample)
        if known := table.layout.known_total:
            estimates = Estimates(model._fitted, moved_table(estimates, known), in_sample=in_sample)
        vars(self).update(_model=model, _estimates=estimates)

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"a result can't be changed, so {name} can't be set")

    def __len__(self) -> int:
        return len(self._estimates)

    def __repr__(self) -> str:
        return Subject(self._estimates).text

    def _repr_html_(self) -> str:
        return notebook_table(Subject(self._estimates))

    @property
    def estimate(self) -> Array:
        """Each row's shrunken estimate."""
        return self._estimates.estimate

    @property
    def se(self) -> Array:
        """The root mean squared error of each estimate."""
        return self._estimates.se

    @property
    def lower(self) -> Array:
        """The lower end of each row's interval, at the fit's `level`."""
        return self._estimates.lower

    @property
    def upper(self) -> Array:
        """The upper end of each row's interval."""
        return self._estimates.upper

    @property
    def target(self) -> Array:
        """What each row moved toward."""
        return self._estimates.target

    @property
    def shrinkage(self) -> Array:
        """How far each row moved toward its target, from 0 to 1.

        Under a mixture, it is how far the estimate would follow a move in its prior.
        """
        return self._estimates.shrinkage

    @property
    def raw(self) -> Array:
        """The values before shrinking, such as successes/trials. NaN where nothing was observed."""
        return self._estimates.raw

    @property
    def status(self) -> NDArray[np.object_]:
        """What was done for each row, in a word or two: "ok", "predicted", "exact" and so on."""
        return self._estimates.status

    @cached_property
    def _risks(self) -> tuple[float, float]:
        return risks(self._estimates)

    @property
    def risk(self) -> float:
        """The estimated mean squared error of the estimates; for ratios, of their logs."""
        return self._risks[0]

    @property
    def naive_risk(self) -> float:
        """The estimated mean squared error of the raw values."""
        return self._risks[1]

    @property
    def model(self) -> "Model":
        """What the fit learnt, to save or to apply to other rows."""
        return self._model

    @property
    def coefficients(self) -> dict[str, float]:
        """The model's coefficients by name."""
        return self._model.coefficients

    @property
    def unmatched(self) -> Any:
        """For `Grouped` rows, a table of the ids that were left out because the table of units lacks them."""
        units = self._estimates.table.units
        return units and units.unmatched.to_native()

    def to_frame(self, name: str = "shrunk") -> Any:
        """The input table, in its own library and order, with the new columns.

        Parameters
        ----------
        name : str
            The estimate's column, and the prefix of the others.

        Returns
        -------
        table
            A Polars table, if the input was arrays.

        Examples
        --------
        >>> import shrinkwise as sw
        >>> sw.shrink(sw.Normal([2.0, -1.0, 0.5, 4.0], se=1)).to_frame("best").columns[:4]
        ['best', 'best_se', 'best_lower', 'best_upper']
        """
        return with_columns(self._estimates.table.frame, self._new_columns(name))

    def _new_columns(self, name: str = "shrunk") -> dict[str, Any]:
        estimates, units = self._estimates, self._estimates.table.units
        columns: dict[str, Any] = {f"{name}_n": units.count.astype(int)} if units else {}
        if units or estimates.settings.scale.per != 1:
            columns[f"{name}_raw"] = self.raw
        if units and units.layout.adjustment:
            columns[f"{name}_unadjusted"] = estimates.settings.scale.to_user(units.mean)
        columns[name] = self.estimate
        for part in ("se", "lower", "upper", "target", "shrinkage"):
            columns[f"{name}_{part}"] = getattr(self, part)
        return columns | {f"{name}_status": Coded(estimates.status_codes, [each.label for each in Status])}

    def probability(self, *, above: Column = None, below: Column = None) -> Array:
        """The probability that each row's true value is above a threshold, below one, or between two.

        Parameters
        ----------
        above, below : number or column, optional
            In the units of `estimate`.

        Returns
        -------
        array

        Examples
        --------
        >>> import shrinkwise as sw
        >>> fit = sw.shrink(sw.Normal([-1.0, 0.0, 2.0], se=1), method="naive")
        >>> fit.probability(above=0).round(2)
        array([0.16, 0.5 , 0.98])
        """
        return probability(self._estimates, above, below)

    def draws(self, count: int, seed: int = 0) -> Array:
        """Joint draws of the true values, with the errors that rows share, for any question of your own.

        Parameters
        ----------
        count : int
            How many draws.
        seed : int
            The same seed and count give the same draws.

        Returns
        -------
        array
            `count` × rows, in the units of `estimate`. NaN for a row with no interval.

        Examples
        --------
        How likely is it that the highest of three is under 13?

        >>> import shrinkwise as sw
        >>> fit = sw.shrink(sw.Normal([10.0, 12.0, 11.0], se=1), method="naive")
        >>> float((fit.draws(20_000).max(axis=1) < 13).mean().round(1))
        0.8
        """
        return draws(self._estimates, count, seed)

    def ranks(
        self, top: int | None = None, *, within: Column = None, lowest: bool = False, name: str = "rank"
    ) -> Any:
        """The input table with each row's expected rank, its interval, and its chance of being in the top.

        Parameters
        ----------
        top : int, optional
            How many rows the top is: 10 by default, or a quarter of a short table or of a typical group.
        within : column, optional
            Groups that are each ranked on their own. By default, ranks run over the whole table.
        lowest : bool
            Give rank 1 to the lowest true value, and not the highest.
        name : str
            What the new columns are named after.

        Returns
        -------
        table
            The new columns are the estimate, as `shrunk`, then `expected_rank`, `rank_lower`, `rank_upper`
            and `rank_top_10`.

        Examples
        --------
        >>> import shrinkwise as sw
        >>> fit = sw.shrink(sw.Normal([0.0, 20.0, 10.0, 30.0], se=1))
        >>> fit.ranks(top=1)["expected_rank"].round().to_list()
        [4.0, 2.0, 3.0, 1.0]
        """
        table = self._estimates.table
        estimate = {f"{name}_estimate" if table.columns().has("shrunk") else "shrunk": self.estimate}
        return with_columns(table.frame, estimate | rank_columns(self._estimates, top, within, lowest, name))

    def total(self, rows: Any = None, *, weights: Column = None) -> Total:
        """The total of the true values over some rows, even rows chosen for their high estimates.

        Parameters
        ----------
        rows : column of true or false, or positions from 0, optional
            By default, all.
        weights : number or column, optional
            Such as areas or populations.

        Returns
        -------
        Total
            Its `estimate`, `se`, `lower` and `upper`. Ratios are multiplied, not added.

        Examples
        --------
        >>> import shrinkwise as sw
        >>> fit = sw.shrink(sw.Normal([10.0, 20.0, 30.0], se=1), method="naive")
        >>> round(fit.total([0, 2], weights=[2, 2, 1]).estimate)
        50
        """
        return total(self._estimates, rows, weights)

    def mean(self, rows: Any = None, *, weights: Column = None) -> Total:
        """The weighted mean of the true values over some rows; for ratios, the geometric mean.

        Parameters
        ----------
        rows, weights
            As for `total`.

        Returns
        -------
        Total

        Examples
        --------
        >>> import shrinkwise as sw
        >>> round(sw.shrink(sw.Normal([10.0, 20.0, 30.0], se=1), method="naive").mean().estimate)
        20
        """
        return mean(self._estimates, rows, weights)

    def adding_up_to(
        self, total: Literal["raw"] | Column, *, weights: Column = None, by: Column = None
    ) -> "Result":
        """The result with its rows moved so that the weighted estimates add up to a known total.

        Parameters
        ----------
        total : number, dict, column or "raw"
            With `by`, a dict by group, or a column that holds each group's total on its rows. "raw" is the
            weighted total of the raw values.
        weights : number or column, optional
            Such as areas or populations.
        by : column, optional
            Groups that each have a total of their own.

        Returns
        -------
        Result

        Examples
        --------
        >>> import shrinkwise as sw
        >>> fit = sw.shrink(sw.Normal([10.0, 20.0, 30.0], se=1), method="naive")
        >>> fit.adding_up_to(66).estimate.round(2)
        array([12., 22., 32.])
        """
        _, table = benchmark(self._estimates, total, weights, by)
        return Result(self._model, table, in_sample=self._estimates.in_sample)

    def chance_best(self, *, within: Column = None, lowest: bool = False) -> Array:
        """Each row's probability of having the highest true value in its group.

        Parameters
        ----------
        within : column, optional
            The groups: by default those of the fit's `within` or `by`, or else the whole table.
        lowest : bool
            Take the lowest value as the best.

        Returns
        -------
        array

        Examples
        --------
        >>> import shrinkwise as sw
        >>> sw.shrink(sw.Normal([0.0, 9.0, 9.0], se=1), method="naive").chance_best().round(1)
        array([0. , 0.5, 0.5])
        """
        return contest(self._estimates, within, lowest)[0]

    def expected_loss(self, *, within: Column = None, lowest: bool = False) -> Array:
        """What choosing each row is expected to cost: how far it falls short of the best in its group.

        Parameters
        ----------
        within, lowest
            As for `chance_best`.

        Returns
        -------
        array
            In the units of `estimate`, and never negative.

        Examples
        --------
        >>> import shrinkwise as sw
        >>> sw.shrink(sw.Normal([10.0, 11.0], se=1), method="naive").expected_loss().round(2)
        array([1.2, 0.2])
        """
        return contest(self._estimates, within, lowest)[1]

    def lift(self, control: Column, *, within: Column = None, relative: bool = False) -> Lift:
        """How far each row's true value is above that of its group's control, which is uncertain too.

        Parameters
        ----------
        control : column
            True for one row of each group.
        within : column, optional
            As for `chance_best`.
        relative : bool
            Give the lift as a share of the control's true value: 0.05 is 5% more.

        Returns
        -------
        Lift
            Arrays of each row's `estimate`, `se`, `lower` and `upper`.

        Examples
        --------
        >>> import shrinkwise as sw
        >>> fit = sw.shrink(sw.Normal([10.0, 12.0, 15.0], se=1), method="naive")
        >>> fit.lift([True, False, False]).estimate[1:].round()
        array([2., 5.])
        """
        return lift(self._estimates, control, within, relative)

    def effects(self) -> Any:
        """The effect of each level of `within`, `factors`, `over` and `near`.

        Returns
        -------
        table
            The columns are `term`, `level`, `estimate` and `se`, after `group` if the fit had `by`. Effects
            add up on the scale of the coefficients: logits for binomial rows, logs for counts and ratios.

        Examples
        --------
        >>> import shrinkwise as sw
        >>> fit = sw.shrink(sw.Binomial("hits", "at_bats"), sw.demo.players(), factors=["position"])
        >>> fit.effects().sort("estimate").row(0)[:2]
        ('position', 'pitcher')
        """
        columns = effect_columns(self._model._fitted, self._model._layout.adjustment)
        return new_frame(columns, self._estimates.table.frame)

    def heterogeneity(self, *, level: float | None = None, group: Any = None) -> Heterogeneity:
        """Cochran's Q, I², and τ² with its interval, as a meta-analysis reports them.

        Parameters
        ----------
        level : float, optional
            The coverage of the interval; by default, the fit's.
        group : optional
            One of the `by` groups; by default, all rows together.

        Returns
        -------
        Heterogeneity
            τ² is that of "reml" or "ml" under those methods, and DerSimonian and Laird's under any other.

        Examples
        --------
        >>> import shrinkwise as sw
        >>> round(sw.shrink(sw.Normal([0, 2, 4], se=1), method="reml").heterogeneity().i_squared, 2)
        0.75
        """
        estimates = self._estimates
        level = estimates.settings.level if level is None else number(level, "level", 0, 1)
        estimates.require_unchanged()
        if found := heterogeneity(estimates.fitted, estimates.rows, level, group):
            return found
        raise InputError(
            "heterogeneity is for estimates or ratios with standard errors, more of them than coefficients, "
            "and fitted without within, factors, over or near"
        )

    def summary(self) -> dict[str, Any]:
        """The printed summary and the checks as plain values, which `json.dump` can write.

        Returns
        -------
        dict
            `passed` is false if a check failed, and `failed_checks` says which. `fit` has the centre, the
            spread and the prior's parameters, and `groups` the same for each `by` group. What doesn't apply
            or is not known is None.

        Examples
        --------
        >>> import shrinkwise as sw
        >>> found = sw.shrink(sw.Binomial("hits", "at_bats"), sw.demo.players(), method="ml").summary()
        >>> found["method"], found["fit"]["prior"]["distribution"]
        ('ml', 'beta')
        """
        subject = Subject(self._estimates)
        return record(subject.facts, subject.text)

    def plot(
        self,
        kind: Literal["lines", "funnel", "forest", "shrinkage", "risk", "prior", "series", "map"] = "lines",
        ax: "Axes | None" = None,
        label: Column = None,
        *,
        unit: str | int | None = None,
    ) -> "Axes":
        """Draw the result. Of a long table, a plot shows a selection, and says so.

        Parameters
        ----------
        kind : {"lines", "funnel", "forest", "shrinkage", "risk", "prior", "series", "map"}
            "series" needs a fit with `over`, and "map" one with coordinates in `near`.
        ax : matplotlib Axes, optional
            Where to draw; by default, on a new figure.
        label : column or list of columns, optional
            Names for the rows.
        unit : str or int, optional
            Whose series to draw; by default, that of the unit with the most rows.

        Returns
        -------
        matplotlib Axes

        Examples
        --------
        >>> import shrinkwise as sw
        >>> fit = sw.shrink(sw.Binomial("hits", "at_bats"), sw.demo.players())
        >>> fit.plot("funnel", label="player").figure.savefig("funnel.png")
        """
        from shrinkwise.present.plots import plot

        return plot(Subject(self._estimates, label), kind, ax, unit)

    def report(
        self,
        path: str | os.PathLike[str],
        label: Column = None,
        *,
        title: str | None = None,
        lowest: bool = False,
        above: Column = None,
        below: Column = None,
        ranks: bool = False,
        top: int | None = None,
        rank_within: Column = None,
        chance_best: bool = False,
        expected_loss: bool = False,
        control: Column = None,
        relative: bool = False,
        among: Column = None,
    ) -> None:
        """Write one HTML page, which needs no network, for a reader who is no statistician.

        Parameters
        ----------
        path : str or path
            The file to write.
        label : column or list of columns, optional
            Names for the rows.
        title : str, optional
            By default, what was measured.
        lowest : bool
            Take the lowest value as the best.
        above, below : number or column, optional
            Show each row's `probability`.
        ranks, top, rank_within
            Any of these shows each row's `ranks`, with that `top`, and within those groups.
        chance_best, expected_loss : bool
            Show these for each row.
        control, relative
            Show each row's `lift`.
        among : column, optional
            The groups for the last four; by default those of the fit's `within` or `by`.

        Examples
        --------
        >>> import shrinkwise as sw
        >>> fit = sw.shrink(sw.Binomial("hits", "at_bats"), sw.demo.players())
        >>> fit.report("players.html", "player", above=0.3, top=10)
        """
        given = locals()
        asked = Asked(*(given[name] for name in Asked.__match_args__))
        with replacing(Path(path)) as temporary:
            write_report(Subject(self._estimates, label), asked.answers(self._estimates), title, temporary)
