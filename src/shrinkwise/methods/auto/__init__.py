"""The default method: a few priors, averaged by how well each predicts rows that it didn't see."""

import numpy as np

from shrinkwise.core.plan import Plan, gather
from shrinkwise.methods.auto.average import average, candidates
from shrinkwise.methods.auto.sample import Sample
from shrinkwise.methods.auto.terms import choose_terms, starting_centre
from shrinkwise.methods.problem import Problem, TooFewRows
from shrinkwise.rules.base import Rule


def auto(problem: Problem) -> Plan[Rule]:
    if problem.overview.count < 3:
        raise TooFewRows
    rows = yield from gather()
    terms = choose_terms(problem, rows, np.ones(len(rows)))
    sample = Sample.of(rows, terms)
    return average(candidates(starting_centre(terms, sample), sample, problem.toward == "given"))


npmle = auto
