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
    TOTAL = 9
    BOUND = 10
    OUT_OF_RANGE = 11

    @property
    def is_left_alone(self) -> bool:
        """Whether the row keeps its value, with no error or interval."""
        return Status.NO_STANDARD_ERROR <= self <= Status.BOUND

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")
