import math

import pytest

from shrinkwise.results.digits import written


@pytest.mark.parametrize(
    ("value", "doubt", "text"),
    [
        (0.123456, 0.02, "0.123"),
        (41018.3, 170, "41,018"),
        (-0.001, 3, "0.0"),
        (1e9 + 0.26, 1, "1,000,000,000.3"),
        (1.2345e-100, 2e-102, "1.234e-100"),
        (2.5, 0, "2.5"),
        (math.nan, 1, ""),
    ],
)
def test_a_number_has_the_digits_that_its_doubt_deserves(value, doubt, text):
    assert written(value, doubt) == text
