"""From T1 brain MRI to an evaluated and explained classifier. For research, not diagnosis."""

__version__ = "0.4.0"
