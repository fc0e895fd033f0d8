"""A scikit-learn transformer that replaces each category by its shrunken mean of the target."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.model_selection import check_cv
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.labels import Labels, Names
from shrinkwise.errors import InputError, unknown
from shrinkwise.sklearn.encoding import Amounts, Encoding, Shares
from shrinkwise.tables.columns import Columns
from shrinkwise.tables.factorise import as_labels
from shrinkwise.tables.frames import as_frame

_TARGET_TYPES = ("binary", "multiclass", "continuous")


class ShrinkageEncoder(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Replace each category by its mean of the target, shrunk by as much as the data call for.

    A missing value is a category of its own. A category that the fit never saw gets the prior's mean.

    Parameters
    ----------
    target_type
        "binary", "multiclass" (a column for each feature and class) or "continuous". As elsewhere in
        scikit-learn, "auto" takes whole numbers for classes.
    method
        As for `shrinkwise.shrink`.
    cv
        `fit_transform` encodes each row from the other folds' rows. A number of random folds, or a splitter
        that holds out each row once.
    random_state
        Seeds the folds.

    Attributes
    ----------
    categories_
        For each feature, its categories as sorted text.
    encodings_
        For each output column, the values of those categories, then of a missing and of an unseen one.
    classes_, target_type_
        What the target was found to be. A continuous one has no classes.
    """

    def __init__(
        self, *, target_type: str = "auto", method: str = "auto", cv: Any = 5, random_state: Any = 0
    ) -> None:
        self.target_type = target_type
        self.method = method
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the encodings. To train a model on these same rows, use `fit_transform`."""
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any, **split_params: Any) -> Array:
        """Learn the encodings, and encode each row without its own target. `cv` gets `split_params`."""
        encodings = self._fit(X, y)
        fold = self._folds(X, y, len(encodings[0].codes), split_params)
        return np.array([encoding.by_row(fold) for encoding in encodings]).T

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        features = self._features(X, reset=False)
        codes = [_codes(*each) for each in zip(features, self.categories_, strict=True)]
        width = len(self.encodings_) // len(codes)
        return np.array([values[codes[j // width]] for j, values in enumerate(self.encodings_)]).T

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        names = super().get_feature_names_out(input_features)
        if self.target_type_ != "multiclass":
            return names
        return np.array([f"{name}_{each}" for name in names for each in self.classes_], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.categorical = tags.input_tags.string = tags.input_tags.allow_nan = True
        return tags

    def _fit(self, X: Any, y: Any) -> list[Encoding]:
        features, targets = self._features(X, reset=True), self._targets(y)
        check_consistent_length(features[0].codes, targets[0].values)
        self.categories_, encodings = [np.sort(labels.names) for labels in features], []
        for labels, names in zip(features, self.categories_, strict=True):
            codes = _codes(labels, names)
            encodings += [Encoding.fit(codes, len(names) + 2, target, self.method) for target in targets]
        self.encodings_ = [encoding.by_category() for encoding in encodings]
        return encodings

    def _targets(self, y: Any) -> list[Shares] | list[Amounts]:
        if y is None:
            raise InputError("ShrinkageEncoder requires y to be passed, but the target y is None")
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        kind = type_of_target(y, "y", raise_unknown=True) if self.target_type == "auto" else self.target_type
        if kind not in _TARGET_TYPES:
            raise unknown("target_type", kind, ("auto", *_TARGET_TYPES))
        self.target_type_ = kind
        self.classes_: Any = None if kind == "continuous" else np.unique(y)
        if self.classes_ is None:
            values = check_array(y, ensure_2d=False, dtype=float, input_name="y")
            Columns().numbers(values, "y").finite("a target")
            centre = float(values.mean())
            return [Amounts(values - centre, centre)]
        if kind == "binary" and len(self.classes_) > 2:
            raise InputError(f'target_type is "binary", but y has {len(self.classes_):,} classes')
        return [Shares(1.0 * (y == each)) for each in self.classes_[-1 if kind == "binary" else 0 :]]

    def _features(self, X: Any, *, reset: bool) -> list[Labels]:
        """A data frame's columns are read in their own types, which is far quicker than as objects."""
        if not hasattr(X, "columns") or not min(X.shape):
            dtype = object if isinstance(X, list) else None
            cells = validate_data(self, X, reset=reset, dtype=dtype, ensure_all_finite=False)
            return [as_labels([column]) for column in cells.T]
        validate_data(self, X, reset=reset, skip_check_array=True)
        # The columns of a pandas frame need not have distinct names, or text for names.
        if hasattr(X, "items"):
            return [as_labels([column]) for _, column in X.items()]
        table = as_frame(X)
        return [Columns(table).labels(name, "X") for name in table.columns]

    def _folds(self, X: Any, y: Any, rows: int, split_params: dict[str, Any]) -> Codes:
        if isinstance(self.cv, Integral):
            if self.cv < 2 or split_params:
                raise InputError("cv must be 2 or more, or a splitter if arguments such as groups are passed")
            return check_random_state(self.random_state).randint(self.cv, size=rows)
        fold, times = np.zeros(rows, np.intp), np.zeros(rows, np.intp)
        for k, (train, test) in enumerate(check_cv(self.cv).split(X, y, **split_params)):
            fold[test] = k
            times[test] += 1 if len(train) + len(test) == rows else 2
        if (times != 1).any():
            raise InputError("cv must hold out each row once and train on all the others, as KFold does")
        return fold


def _codes(labels: Labels, names: Names) -> Codes:
    """Each row's place in `names`. A missing category comes after those, and an unseen one is last."""
    places = Labels(np.arange(len(labels.names)), labels.names).locate(names)
    return np.append(np.where(places < 0, len(names) + 1, places), len(names))[labels.codes]
