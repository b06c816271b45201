"""Tissue maps and regional volumes."""
