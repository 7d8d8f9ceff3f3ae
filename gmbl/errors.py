"""The one error that bad input raises, and the one warning."""


class GmblError(ValueError):
    """Bad input. The message is for the user: it says where, what is wrong, and the remedy."""


class GmblWarning(UserWarning):
    """A notice, where the caller gets no result that could carry it."""
