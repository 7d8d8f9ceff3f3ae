"""The kinds of fit. Each has a `Fit`, which is saved, and the `Learner` that tunes it."""
