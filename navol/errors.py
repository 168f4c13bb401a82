"""The error that a user can put right."""


class NavolError(Exception):
    """A bad file, setting or circumstance. The command line shows the message as one line, with no traceback."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise NavolError(message)
