"""The one error that bad input raises."""


class GmblError(ValueError):
    """Bad input. The message is for the user: it says where, what is wrong, and the remedy."""
