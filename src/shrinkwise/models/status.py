"""What was done for a row."""

from enum import IntEnum


class Status(IntEnum):
    OK = 0
    EXACT = 1
    PREDICTED = 2
    TOO_FEW = 3
    MISSING_COVARIATE = 4
    UNSEEN_CATEGORY = 5
    UNSEEN_GROUP = 6
    NO_TARGET = 7
    NO_STANDARD_ERROR = 8
    TOTAL_ROW = 9

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")
