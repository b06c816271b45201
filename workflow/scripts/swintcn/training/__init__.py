"""Cached embeddings, the trainer and the fold models."""
