"""Tuned models: committees of members, each a feature map, a fit and an output transform."""
