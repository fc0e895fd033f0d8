"""Which columns a fitted model reads in new rows, and whether they mean what those of the fit did."""

from collections.abc import Mapping
from dataclasses import fields, replace

from shrinkwise.errors import InputError, quoted, unknown
from shrinkwise.models.settings import Settings
from shrinkwise.observations.base import Observed
from shrinkwise.observations.grouped import FAMILIES, Grouped
from shrinkwise.observations.layout import Layout, Unsaved, names_in
from shrinkwise.tables.columns import Column

_PARTS = [field.name for field in fields(Layout) if field.name not in ("observed", "categories", "truth")]
# The fitted rule reads these, so new rows must have them if and only if the fit did.
_READ = ("toward", "biased", "covariates", "within")
_ALSO_READ = {"inverse-variance": "biased_se", "minimax": "loss_weights"}


def layout_for(
    fitted: Layout, settings: Settings, observed: Observed | None, columns: Mapping[str, Column]
) -> Layout:
    """The layout of the fit, with `observed` and `columns` in place of its own where they are given."""
    needed = (*_READ, _ALSO_READ.get(settings.method))
    weights_are_free = "loss_weights" not in needed
    for name, column in columns.items():
        if name not in _PARTS:
            raise unknown("argument", name, _PARTS)
        is_new = column is not None and getattr(fitted, name) is None
        if is_new and not (name == "loss_weights" and weights_are_free):
            raise InputError(f"the model was fitted without {name}")
    layout = replace(fitted, observed=_matching(fitted.observed, settings, observed), truth=None, **columns)
    if isinstance(layout.loss_weights, Unsaved) and weights_are_free:
        layout = replace(layout, loss_weights=None)
    for name in _PARTS:
        if isinstance(getattr(layout, name), Unsaved):
            raise InputError(
                f"the model was fitted with {name} as an array, so pass {name} for the new rows too"
            )
        if name in needed and getattr(layout, name) is None and getattr(fitted, name) is not None:
            raise InputError(f"the model was fitted with {name}, so the new rows need {name} too")
    _require_same_biased(names_in(fitted.biased), names_in(layout.biased))
    return _with_renamed_categories(names_in(fitted.covariates), layout)


def _matching(fitted: Observed, settings: Settings, given: Observed | None) -> Observed:
    observed = fitted if given is None else given
    if not isinstance(observed, Observed):
        raise InputError(
            "the first argument says what was observed, such as sw.Normal(...); the table comes second"
        )
    if isinstance(observed, Grouped) and settings.family in FAMILIES.values():
        observed = replace(observed, family=observed.family or settings.family)
    if any(isinstance(each, Unsaved) for each in vars(observed).values()):
        raise InputError("the model was fitted on arrays, so say what was observed in the new rows")
    if (observed.distribution, observed.is_ratio) != (settings.family, settings.scale.log):
        own = "".join(f", {name} {value:g}" for name, value in vars(settings.family).items())
        fitted_on = "ratios" if settings.scale.log else f"{settings.family.name} data{own}"
        raise InputError(
            f"the model was fitted on {fitted_on}; these {type(observed).__name__} rows don't match it"
        )
    # With n, what the fit learnt is the variance of one observation; without, that of a whole estimate.
    moderated = settings.estimated_variances and (
        isinstance(observed, Grouped) or observed.estimated_variances
    )
    if moderated and _has_sizes(observed) != _has_sizes(fitted):
        advice = "with n, so give n" if _has_sizes(fitted) else "without n, so give df but no n"
        raise InputError(f"the model's variances were moderated {advice} for the new rows too")
    return observed


def _has_sizes(observed: Observed) -> bool:
    return isinstance(observed, Grouped) or getattr(observed, "n", None) is not None


def _require_same_biased(fitted: tuple[str, ...], given: tuple[str, ...]) -> None:
    """Biased estimates are matched by position. A bare array has no name, and is one estimate."""
    if max(len(given), 1) != max(len(fitted), 1):
        raise InputError(
            f"biased estimates: the model has {max(len(fitted), 1)}, but these rows have {max(len(given), 1)}"
        )
    if any(name in fitted and name != old for name, old in zip(given, fitted, strict=False)):
        raise InputError(f"give the biased estimates in the order of the fit: {quoted(fitted)}")


def _with_renamed_categories(fitted: tuple[str, ...], layout: Layout) -> Layout:
    """A covariate under a new name is still a category if it was one in the fit."""
    given = names_in(layout.covariates)
    if len(given) != len(fitted):
        return layout
    gone, new = (
        [name for name in these if name not in those] for these, those in ((fitted, given), (given, fitted))
    )
    renamed = dict(zip(gone, new, strict=True))
    return replace(layout, categories=tuple(renamed.get(name, name) for name in layout.categories or ()))
