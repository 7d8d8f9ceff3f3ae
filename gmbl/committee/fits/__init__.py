"""The kinds of fit. Each has a `Fit`, which is saved, and the `Design` that tunes it."""
