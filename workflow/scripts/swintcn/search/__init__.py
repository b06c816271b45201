"""Hyperparameter search inside each fold."""
