"""The root of maxset's errors."""


class MaxsetError(Exception):
    """A failure whose message is one line that names the cause, fit to show to a user."""


class BasketError(MaxsetError, ValueError):
    """Input that is not a list of baskets."""
