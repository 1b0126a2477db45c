"""RBF networks for inputs of any dimension, as scikit-learn estimators."""
