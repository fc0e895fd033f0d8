"""Which columns a fitted model reads in new rows, and whether they mean what those of the fit did."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from shrinkwise.errors import InputError, quoted
from shrinkwise.models.settings import Settings
from shrinkwise.observations.arguments import Unsaved, holds_labels, names_in, split_columns
from shrinkwise.observations.base import Observed
from shrinkwise.observations.grouped import FAMILIES, Grouped
from shrinkwise.observations.layout import Layout
from shrinkwise.observations.places import Place, as_place
from shrinkwise.observations.units import of_units
from shrinkwise.tables.columns import Column

# The fitted rule reads these, so new rows must have them if and only if the fit did.
_READ = ("toward", "biased", "covariates", "within", "factors", "over", "near")
_ALSO_READ = {"inverse-variance": "biased_se", "minimax": "loss_weights"}


def layout_for(
    fitted: Layout, settings: Settings, observed: Observed | None, columns: Mapping[str, Column]
) -> Layout:
    """The layout of the fit, with `observed` and `columns` in place of its own where they are given."""
    if isinstance(fitted.observed, Grouped) and not isinstance(observed, Grouped | None):
        fitted = of_units(fitted, fitted.observed.unit)
    needed = (*_READ, _ALSO_READ.get(settings.method))
    weights_are_free = "loss_weights" not in needed
    for name, column in columns.items():
        if column is None and name in needed and getattr(fitted, name) is not None:
            raise InputError(f"the model was fitted with {name}, so the new rows need {name} too")
        is_free = name == "skip" or (name == "loss_weights" and weights_are_free)
        if column is not None and getattr(fitted, name) is None and not is_free:
            raise InputError(f"the model was fitted without {name}")
    layout = replace(fitted, observed=_matching(fitted.observed, settings, observed), truth=None, **columns)
    layout = replace(layout, near=as_place(layout.near))
    if isinstance(layout.loss_weights, Unsaved) and weights_are_free:
        layout = replace(layout, loss_weights=None)
    for name, argument in vars(layout).items():
        _require_given(name, argument)
    _require_same_order("biased estimates", names_in(fitted.biased), names_in(layout.biased))
    _require_same_place(fitted.near, layout.near)
    if columns.get("factors") is not None:
        layout = replace(layout, factors=_under_old_names(names_in(fitted.factors), layout.factors))
    return _with_renamed_categories(names_in(fitted.covariates), layout)


def with_total(layout: Layout, columns: Mapping[str, Column]) -> Layout:
    """Put `columns` in place of the weights and groups of the total that the model keeps."""
    if layout.known_total is None:
        for name in columns:
            raise InputError(f"the model keeps no total, so total_{name} has no use; see Result.adding_up_to")
        return layout
    known = replace(layout.known_total, **columns)
    for name in ("weights", "by"):
        _require_given(f"total_{name}", getattr(known, name))
    return replace(layout, known_total=known)


def _require_given(name: str, argument: Any) -> None:
    parts = argument.columns().values() if isinstance(argument, Place) else [argument]
    if any(isinstance(each, Unsaved) for each in parts):
        raise InputError(f"the model was fitted with {name} as an array, so pass {name} for the new rows too")


def _matching(fitted: Observed, settings: Settings, given: Observed | None) -> Observed:
    observed = fitted if given is None else given
    if not isinstance(observed, Observed):
        raise InputError(
            "the first argument says what was observed, such as sw.Normal(...); the table comes second"
        )
    if isinstance(observed, Grouped) and fitted.distribution in FAMILIES.values():
        observed = replace(observed, family=observed.family or fitted.distribution)
    if any(isinstance(each, Unsaved) for each in vars(observed).values()):
        raise InputError("the model was fitted on arrays, so say what was observed in the new rows")
    if (observed.distribution, observed.is_ratio) != (fitted.distribution, settings.scale.log):
        own = "".join(f", {name} {value:g}" for name, value in asdict(settings.family).items())
        fitted_on = "ratios" if settings.scale.log else f"{settings.family.name} data{own}"
        raise InputError(
            f"the model was fitted on {fitted_on}; these {type(observed).__name__} rows don't match it"
        )
    # With n, what the fit learnt is the variance of one observation; without, that of a whole estimate.
    is_estimated = isinstance(observed, Grouped) or observed.estimated_variances
    if settings.estimated_variances and is_estimated and _has_sizes(observed) != _has_sizes(fitted):
        advice = "with n, so give n" if _has_sizes(fitted) else "without n, so give df but no n"
        raise InputError(f"the model's variances were moderated {advice} for the new rows too")
    return observed


def _has_sizes(observed: Observed) -> bool:
    return isinstance(observed, Grouped) or getattr(observed, "n", None) is not None


def _require_same_order(what: str, fitted: tuple[str, ...], given: tuple[str, ...]) -> None:
    """They are matched by position. A bare array has no name, and is one of them."""
    had, has = len(fitted) or 1, len(given) or 1
    if has != had:
        raise InputError(f"{what}: the model has {had}, but these rows have {has}")
    if any(name in fitted and name != old for name, old in zip(given, fitted, strict=False)):
        raise InputError(f"give the {what} in the order of the fit: {quoted(fitted)}")


def _under_old_names(fitted: tuple[str, ...], factors: Any) -> dict[str, Column]:
    if len(fitted) == 1 and holds_labels(factors) and len(factors) > 1:
        return {fitted[0]: factors}
    given = split_columns(factors, "factor")
    if given.keys() == set(fitted):
        return {name: given[name] for name in fitted}
    _require_same_order("factors", fitted, tuple(given))
    return dict(zip(fitted, given.values(), strict=True))


def _require_same_place(fitted: Place | None, given: Place | None) -> None:
    if type(given) is not type(fitted):
        forms = {"LatLon": "sw.LatLon(lat, lon)", "Neighbours": "sw.Neighbours(id)"}
        form = forms.get(type(fitted).__name__, "[x, y]")
        raise InputError(f"the model was fitted with near={form}, so give the new rows' places in that form")


def _with_renamed_categories(fitted: tuple[str, ...], layout: Layout) -> Layout:
    """A covariate under a new name is still a category if it was one in the fit."""
    given = names_in(layout.covariates)
    if len(given) != len(fitted):
        return layout
    gone, new = [name for name in fitted if name not in given], [name for name in given if name not in fitted]
    renamed = dict(zip(gone, new, strict=True))
    return replace(layout, categories=tuple(renamed.get(name, name) for name in layout.categories or ()))
