"""Predicting with a gmstring."""

from gmbl.engine.gmstring.gmstring_predictor import GmstringPredictor

__all__ = ["GmstringPredictor"]
