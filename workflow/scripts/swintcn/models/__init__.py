"""Encoders (volume to sequence) and heads (sequence to classes)."""
