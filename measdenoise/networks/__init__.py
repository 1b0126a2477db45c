"""RBF networks for inputs of any dimension, as scikit-learn estimators."""

from measdenoise.extras import importing

with importing("networks"):
    from sklearn.utils.validation import validate_data  # noqa: F401  (the newest name that the networks use)
