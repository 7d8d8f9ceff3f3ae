"""Models of a response over the factors: a mean and how sure it is."""
