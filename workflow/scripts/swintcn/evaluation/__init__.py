"""Test predictions and their metrics."""
