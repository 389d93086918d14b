"""The one exception that users see."""


class UserError(Exception):
    """A mistake that the user can fix. The message gives the cause and the remedy."""
