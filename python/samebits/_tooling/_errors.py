"""The commands' exit statuses, and the error that ends one with a message."""

SAME, DIFFERENT, TROUBLE = 0, 1, 2


class CommandError(Exception):
    """Trouble that the user can mend: printed without a traceback, and the exit status is 2."""
