"""The one kind of error that is shown to users without a traceback."""


class UserError(Exception):
    """Something that the user can fix. The message names the input, the cause and the fix."""
