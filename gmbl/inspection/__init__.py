"""What any predictor does with rows: its answers, scores, effects and suspect rows."""
