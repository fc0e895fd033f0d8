"""Notice when standard errors move with their own estimates, as those of skewed data and of rates do.

Rows that came out low then look precise, which drags the centre down and hides the scatter.
"""

import numpy as np

from shrinkwise.methods.auto.centres import MEAN, fit_centre
from shrinkwise.methods.auto.survey import Survey
from shrinkwise.rules.steadying import UNCHANGED, Steadying

_MOST_SHARE = 0.8


def find_steadying(survey: Survey) -> Steadying:
    sample, rows = survey.sample, survey.sample.size
    if (
        sample.sizes is None
        or not survey.start.terms.family.has_constant_variance
        or not sample.sizes.min() > 0
    ):
        return UNCHANGED
    shares = sample.count / rows
    logs = np.log(sample.noise * sample.sizes)
    logs -= shares @ logs
    if shares @ logs**2 < 0.2**2:
        return UNCHANGED
    at = sample.against(fit_centre(survey.start, sample, MEAN))
    residuals = (at.gap / np.sqrt(at.total)).clip(-3, 3)
    residuals -= shares @ residuals
    explained = (shares @ (logs * residuals)) ** 2 / (shares @ logs**2 * (shares @ residuals**2) + 1e-300)
    # Chance alone explains about 1/rows of the log variances.
    share = min(3 * (explained - 2 / rows), _MOST_SHARE)
    if share < 0.1:
        return UNCHANGED
    return Steadying(float(share), float(shares @ (sample.noise * sample.sizes)))
