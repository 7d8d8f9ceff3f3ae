"""How to choose the next runs, and the best settings, from fitted surfaces."""
