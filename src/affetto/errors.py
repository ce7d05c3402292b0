"""The one exception that is shown to users as a message, without a traceback."""


class UserError(Exception):
    """Names the thing, the cause and the way out."""
