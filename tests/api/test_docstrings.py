import doctest
import inspect
import re
from pathlib import Path
from typing import get_args

import pytest

import shrinkwise as sw
from shrinkwise.api.options import MethodName
from shrinkwise.methods.registry import METHODS
from shrinkwise.simulation.problems import PROBLEMS
from shrinkwise.simulation.simulate import ProblemName


def members(holder):
    return {name: each for name, each in vars(holder).items() if not name.startswith("_")}


def functions_of(module):
    own = (each for each in members(module).values() if inspect.isfunction(each))
    return [each for each in own if each.__module__ == module.__name__]


CALLED = [each for each in map(vars(sw).get, sw.__all__) if callable(each)]
CALLED += [*functions_of(sw.theory), sw.demo.players]
CALLED += [each for kind in (sw.Result, sw.Model) for each in members(kind).values() if callable(each)]
# Only the package makes these, so their constructors' arguments are nobody's business.
RETURNED = {"Result", "Model", "ConvergenceWarning", "Heterogeneity"}


def name_of(each):
    return each.__qualname__


@pytest.mark.parametrize("called", [each for each in CALLED if name_of(each) not in RETURNED], ids=name_of)
def test_every_option_is_in_the_signature_and_documented(called):
    parameters = inspect.signature(called).parameters
    assert all(each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL) for each in parameters.values())
    section = inspect.getdoc(called).partition("Parameters\n----------\n")[2].split("\n\n")[0]
    listed = [line.split(" : ")[0].split(", ") for line in re.findall(r"^\S.*", section, re.MULTILINE)]
    assert sorted(name for names in listed for name in names) == sorted(parameters.keys() - {"self"})


@pytest.mark.parametrize("called", CALLED, ids=name_of)
def test_every_docstring_has_an_example_that_runs(called, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(called)
    assert "Examples\n--------\n" in text
    examples = doctest.DocTestParser().get_doctest(text, {}, name_of(called), None, 0)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert attempted
    assert not failed


@pytest.mark.parametrize("kind", [sw.Result, sw.Model])
def test_every_property_says_what_it_is(kind):
    assert [name for name, each in members(kind).items() if not each.__doc__] == []


@pytest.mark.parametrize("function", [sw.combine, sw.fit_model, sw.compare])
def test_the_options_of_shrink_are_the_same_at_every_door(function):
    own, theirs = (inspect.signature(each).parameters for each in (sw.shrink, function))
    for name in own.keys() - {"method", "toward"}:
        assert (theirs[name].default, theirs[name].annotation) == (own[name].default, own[name].annotation)


def test_the_choices_in_the_signatures_are_those_that_exist():
    assert set(get_args(MethodName)) == set(METHODS)
    assert set(get_args(ProblemName)) == set(PROBLEMS)


def test_a_result_and_its_model_show_only_what_the_reference_lists():
    reference = (Path(__file__).parents[2] / "docs" / "reference.md").read_text()
    fit = sw.shrink(sw.Normal([2.0, -1.0, 0.5, 4.0], se=1))
    shown = [name for each in (fit, fit.model) for name in dir(each) if not name.startswith("_")]
    assert [name for name in shown if not re.search(rf"`{name}[`(]", reference)] == []
