"""The error that commands show without a traceback."""


class InputError(ValueError):
    """Something the user gave cannot be used. The message is one line: the cause, then the fix."""
