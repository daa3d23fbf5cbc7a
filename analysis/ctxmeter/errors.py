"""The error that every front end shows as a plain message, with no traceback."""


class CtxmeterError(Exception):
    """Something that the user can put right. The message names the cause and the fix."""
