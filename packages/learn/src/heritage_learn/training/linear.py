"""The one linear head: logistic regression on frozen features."""

import warnings

import numpy as np

from heritage_core.arrays import Floats
from heritage_core.trust import Head, Standardiser
from heritage_eval.trust import Examples

_ABSENT_LOGIT = -30.0


def fit_linear(
    examples: Examples,
    classes: int,
    strength: float = 0.01,
    balance: float = 0,
    prior: Floats | None = None,
    weights: Floats | None = None,
) -> Head:
    """Fit a softmax layer to `examples`, whose vectors are standardised first.

    Args:
        examples: N labelled vectors.
        classes: The number of the head's outputs. A class with no example gets a very low logit.
        strength: The inverse of the L2 penalty.
        balance: Each example is weighted by its class's size to the power of minus this, so 0
            leaves the classes as they are, and 1 makes them equal.
        prior: Width × classes weights that are added to the fitted ones.
        weights: How much each example counts, where 1 is usual.

    Returns:
        A head for raw vectors.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    vectors, labels = examples.vectors, examples.labels
    standardiser = Standardiser.of(vectors)
    matrix, bias = np.zeros((vectors.shape[1], classes)), np.full(classes, _ABSENT_LOGIT)
    if len(set(labels)) > 1:
        shares = np.bincount(labels)[labels] ** -float(balance)
        shares = shares / shares.mean() * (1 if weights is None else weights)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            # With many rare classes, scikit-learn suspects a regression problem.
            warnings.filterwarnings("ignore", "The number of unique classes")
            # This equals C=strength, which scikit-learn 1.10 deprecates for one that 1.9 lacks.
            model = LogisticRegression().fit(standardiser(vectors), labels, shares * strength)
        # For two classes scikit-learn fits one logit, which is split between them here.
        sides = np.array([-0.5, 0.5]) if len(model.classes_) == 2 else 1
        matrix[:, model.classes_] = model.coef_.T * sides
        bias[model.classes_] = model.intercept_ * sides
    ((raw_matrix, raw_bias),) = Head(((matrix, bias),)).after(standardiser).layers
    return Head(((raw_matrix if prior is None else raw_matrix + prior, raw_bias),))
