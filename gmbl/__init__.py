"""General Memory Based Learning."""

__version__ = "0.1.0"
