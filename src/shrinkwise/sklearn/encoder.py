"""A scikit-learn transformer that replaces each category by its shrunken mean of the target."""

from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.model_selection import check_cv
from sklearn.utils import check_array, check_random_state, column_or_1d
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from shrinkwise.api.options import MethodName
from shrinkwise.core.arrays import Array, Codes, Values
from shrinkwise.core.labels import Labels, Names
from shrinkwise.errors import InputError, unknown
from shrinkwise.sklearn.encoding import Amounts, Encoding, Shares
from shrinkwise.tables.columns import Columns
from shrinkwise.tables.factorise import as_labels, factorise
from shrinkwise.tables.frames import as_frame

_TARGET_TYPES = ("auto", "binary", "multiclass", "continuous")


class ShrinkageEncoder(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Replace each category by its mean of the target, shrunk by as much as the data call for.

    A missing value is a category of its own. A category that the fit never saw gets the prior's mean.

    Parameters
    ----------
    target_type : {"auto", "binary", "multiclass", "continuous"}
        "multiclass" gives a column for each feature and class. As elsewhere in scikit-learn, "auto" takes
        whole numbers for classes.
    method : str
        As for `shrinkwise.shrink`. "auto" keeps the likeliest conjugate prior where no other shape, and no
        trend with size, fits clearly better.
    cv : int or splitter
        `fit_transform` encodes each row from the other folds' rows. A number of random folds, or a splitter
        that holds out each row once.
    random_state : int, RandomState or None
        Seeds the folds.

    Attributes
    ----------
    categories_ : list of arrays
        For each feature, its categories as sorted text.
    encodings_ : list of arrays
        For each output column, the values of those categories, then of a missing and of an unseen one.
    classes_ : array or None
        The target's classes, unless it is continuous.
    target_type_ : str
        What the target was found to be.

    References
    ----------
    Micci-Barreca (2001), "A preprocessing scheme for high-cardinality categorical attributes in
    classification and prediction problems", SIGKDD Explorations 3.

    Examples
    --------
    >>> from shrinkwise.sklearn import ShrinkageEncoder
    >>> shop = [["a"], ["a"], ["b"], ["b"], ["c"], ["c"], ["d"]]
    >>> bought, visits = [1, 0, 1, 0, 1, 0, 1], [10, 90, 30, 70, 50, 50, 1]
    >>> encoder = ShrinkageEncoder().fit(shop, bought, sample_weight=visits)
    >>> encoder.transform([["a"], ["d"], ["new"]]).round(1).ravel().tolist()
    [0.1, 0.4, 0.3]
    """

    def __init__(
        self,
        *,
        target_type: Literal["auto", "binary", "multiclass", "continuous"] = "auto",
        method: MethodName = "auto",
        cv: Any = 5,
        random_state: Any = 0,
    ) -> None:
        self.target_type = target_type
        self.method = method
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the encodings. To train a model on these same rows, use `fit_transform`.

        Parameters
        ----------
        X : table or 2-D array
            A column for each feature.
        y : array
            The target.
        sample_weight : array, optional
            How many rows each row stands for. Their scale matters: more rows are shrunk less.

        Returns
        -------
        ShrinkageEncoder
        """
        self._fit(X, y, sample_weight)
        return self

    def fit_transform(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, **metadata: Any
    ) -> Array:
        """Learn the encodings, and encode each row without its own target.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`. A row is held out with all of its weight.
        groups : array, optional
            For a `cv` such as `GroupKFold`.
        **metadata
            Whatever else `cv` asks for, or has renamed, in scikit-learn's metadata routing.

        Returns
        -------
        array of rows × output columns
        """
        metadata |= {} if groups is None else {"groups": groups}
        if get_config()["enable_metadata_routing"]:
            metadata = process_routing(self, "fit_transform", **metadata).splitter.split if metadata else {}
        encodings = self._fit(X, y, sample_weight)
        fold = self._folds(X, y, len(encodings[0].codes), metadata)
        return np.array([encoding.by_row(fold) for encoding in encodings]).T

    def transform(self, X: Any) -> Array:
        """Replace each category by the encoding that all rows of the fit gave it."""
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

    def get_metadata_routing(self) -> Any:
        """Keep `sample_weight`, and hand the splitter what it asks for."""
        to_split = MethodMapping().add(caller="fit_transform", callee="split")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(splitter=self.cv, method_mapping=to_split)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.categorical = tags.input_tags.string = tags.input_tags.allow_nan = True
        return tags

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> list[Encoding]:
        features = self._features(X, reset=True)
        rows = Columns()
        rows.require_length(len(features[0].codes), "X")
        weight = 1.0 if sample_weight is None else _weights(rows, sample_weight)
        targets = self._targets(rows, y, weight)
        kind, encodings = Amounts if self.classes_ is None else Shares, list[Encoding]()
        self.categories_ = [np.sort(labels.names) for labels in features]
        for labels, names in zip(features, self.categories_, strict=True):
            codes = _codes(labels, names)
            encodings += [kind(codes, len(names) + 2, weight, target) for target in targets]
        self.encodings_ = [encoding.fit(self.method) for encoding in encodings]
        return encodings

    def _targets(self, rows: Columns, y: Any, weight: Values) -> list[Array]:
        if y is None:
            raise InputError("ShrinkageEncoder requires y to be passed, but the target y is None")
        if not (isinstance(y, np.ndarray) and y.ndim == 1 and y.dtype.kind in "biuf"):
            y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        rows.require_length(len(y), "y")
        if y.dtype.kind == "f" or self.target_type == "continuous":
            numbers = rows.numbers(y, "y")
            numbers.refuse(np.isnan(numbers.finite("a target")), "is missing; leave out rows whose y is NaN")
        counted = y[weight > 0] if np.ndim(weight) else y
        self.target_type_, self.classes_ = _kind_and_classes(self.target_type, counted)
        if self.classes_ is None:
            return [np.asarray(y, float)]
        return [y == each for each in self.classes_[-1 if self.target_type_ == "binary" else 0 :]]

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

    def _folds(self, X: Any, y: Any, rows: int, metadata: dict[str, Any]) -> Codes:
        if isinstance(self.cv, Integral):
            if self.cv < 2 or metadata:
                raise InputError("cv must be 2 or more, or a splitter if arguments such as groups are passed")
            # To seed a RandomState would take a tenth of the time on a small table.
            seed = self.random_state
            seed = seed if isinstance(seed, int | np.integer) else check_random_state(seed).randint(2**31)
            return np.random.default_rng(seed).integers(int(self.cv), size=rows)
        fold, times = np.zeros(rows, np.intp), np.zeros(rows, np.intp)
        for k, (train, test) in enumerate(check_cv(self.cv).split(X, y, **metadata)):
            fold[test] = k
            times[test] += 1 if len(train) + len(test) == rows else 2
        if (times != 1).any():
            raise InputError("cv must hold out each row once and train on all the others, as KFold does")
        return fold


def _weights(rows: Columns, sample_weight: Any) -> Array:
    weights = rows.numbers(np.asarray(sample_weight), "sample_weight").weights()
    if not weights.any():
        raise InputError("every sample_weight is zero, so there are no rows to learn from")
    return np.broadcast_to(weights, len(rows))


def _kind_and_classes(kind: str, y: np.ndarray) -> tuple[str, Any]:
    if kind not in _TARGET_TYPES:
        raise unknown("target_type", kind, _TARGET_TYPES)
    if kind == "continuous" or (kind == "auto" and y.dtype.kind == "f" and (y != y.round()).any()):
        return "continuous", None
    if kind == "auto" and y.dtype.kind == "O":
        type_of_target(y, "y", raise_unknown=True)
    classes = np.sort(factorise(y)[1]).astype(y.dtype)
    if kind == "binary" and len(classes) > 2:
        raise InputError(f'target_type is "binary", but y has {len(classes):,} classes')
    return ("multiclass" if len(classes) > 2 else "binary") if kind == "auto" else kind, classes


def _codes(labels: Labels, names: Names) -> Codes:
    """Each row's place in `names`. A missing category comes after those, and an unseen one is last."""
    places = Labels(np.arange(len(labels.names)), labels.names).locate(names)
    return np.append(np.where(places < 0, len(names) + 1, places), len(names))[labels.codes]
