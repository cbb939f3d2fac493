"""Taking a style out of embeddings. `StyleEraser` is the way in, for embeddings of your own."""

from typing import Any, Self

import numpy as np
import pandas
import torch
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from disentext.erasers.eraser import KINDS, Eraser, Kind
from disentext.styles import MAX_STYLES, OPEN

FLOATS = [np.float64, np.float32]


class StyleEraser(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Takes a style out of embeddings, and leaves them in their space. Only `fit` needs labels.

    Args:
        eraser: "transport", "leace", "bound" or "none".
        random_state: Of the networks' training.
    """

    def __init__(self, eraser: Kind = "transport", random_state: Any = 0) -> None:
        self.eraser, self.random_state = eraser, random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from the embeddings `X` and their labels `y`, with a column for each attribute.

        None, NaN and the empty string stand for a missing label.
        """
        if self.eraser not in KINDS:
            raise ValueError(f"eraser must be one of {', '.join(KINDS)}, not {self.eraser!r}")
        if y is None:
            raise ValueError("StyleEraser requires y to be passed, but the target y is None")
        X = validate_data(self, X, dtype=FLOATS, ensure_min_samples=2)
        y = check_array(y, dtype=object, ensure_2d=False, ensure_all_finite=False)
        check_consistent_length(X, y)
        classes, values = zip(*map(_numbered, y.reshape(len(X), -1).T), strict=True)
        self.classes_ = classes[0] if y.ndim == 1 else list(classes)
        seed = check_random_state(self.random_state).randint(2**31)
        data = _tensor(X).float(), torch.tensor(np.stack(values, 1)), list(map(len, classes))
        # In double precision, a row's result does not depend on the rows beside it.
        self.eraser_ = Eraser.fitted(self.eraser, *data, seed).double()
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The embeddings without their style, in the same shape and type."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=FLOATS, reset=False)
        return self.eraser_(_tensor(X).double()).numpy().astype(X.dtype)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _tensor(array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(np.array(array, order="C"))


def _numbered(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels, and each row's place among them."""
    labelled = ~pandas.isna(labels) & [str(label) != "" for label in labels]
    check_classification_targets(present := np.array(labels[labelled].tolist()))
    values = np.full(len(labels), OPEN)
    classes, values[labelled] = np.unique(present, return_inverse=True)
    if not 2 <= len(classes) <= MAX_STYLES:
        raise ValueError(f"y has {len(classes)} class(es), and needs from 2 to {MAX_STYLES:,}")
    return classes, values
