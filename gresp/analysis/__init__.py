"""The classical second-order analysis of a response, in coded units."""

SIGNIFICANCE = 0.05
