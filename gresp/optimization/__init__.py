"""From surfaces to settings: goals, candidates, the optimum and the front of trade-offs."""
