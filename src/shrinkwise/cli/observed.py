"""Work out from the options what was observed."""

from dataclasses import MISSING, fields
from typing import Any

import shrinkwise as sw
from shrinkwise.cli.sections import Given, flag_of
from shrinkwise.observations.base import Observed

# The first of these options that was given decides.
_KINDS: dict[str, Any] = {
    "value": sw.Grouped,
    "estimate": sw.Normal,
    "ratio": sw.Ratio,
    "successes": sw.Binomial,
    "trials": sw.Binomial,
    "dispersion": sw.NegativeBinomial,
    "count": sw.Poisson,
    "exposure": sw.Poisson,
    "shape": sw.Gamma,
    "noise": sw.LocationScale,
    "coefficients": sw.Quadratic,
}
_ARGUMENTS = {"ratio": "estimate", "input_level": "level"}
_NEEDS = {
    "mean": "--mean needs --shape, --noise or --coefficients; with an sd, use --estimate instead",
    "rate": "--rate needs --trials or --exposure",
}
_NOTHING = (
    "say which columns hold what was observed, such as --estimate C --se C, --successes C --trials C, "
    "--count C --exposure C, or --value C --unit C"
)


def observed_from(given: Given) -> Observed:
    decisive = next((name for name in _KINDS if name in given), None)
    if decisive is None:
        raise sw.InputError(next((advice for name, advice in _NEEDS.items() if name in given), _NOTHING))
    kind = _KINDS[decisive]
    arguments = {_ARGUMENTS.get(name, name): value for name, value in given.items()}
    for name in given:
        renamed_onto_another = name in _ARGUMENTS and _ARGUMENTS[name] in given
        if renamed_onto_another or _ARGUMENTS.get(name, name) not in (field.name for field in fields(kind)):
            raise sw.InputError(f"{flag_of(name)} does not go with {flag_of(decisive)}; leave one out")
    for field in fields(kind):
        if field.default is MISSING and field.name not in arguments:
            raise sw.InputError(f"{flag_of(decisive)} needs {flag_of(field.name)}")
    return kind(**arguments)


def check_levels(observed: Given, settings: Given) -> None:
    """A user with 90% margins may well take --level to be theirs."""
    if "level" in settings and "input_level" not in observed and observed.keys() & {"lower", "margin"}:
        raise sw.InputError(
            "--level sets the coverage of the new intervals; "
            "give the confidence level of the limits or margins in the file too, as --input-level"
        )
