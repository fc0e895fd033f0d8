"""Each named estimator as a pure function from sums to parameters, in a file of its name.

Every rule is estimate = (1 − b)·y + b·m. In the formulas, A is a row's variance and r = y − m its residual,
there are p rows, the target m has k coefficients, and λ is the `spread`. The sums are those of
`summaries.bins.Bins`, and a criterion is given many spreads at once.
"""
