"""The one error that users are meant to see."""


class InputError(ValueError):
    """A file or a setting cannot be used. The message names the cause and, where there is one, the fix."""


def require(condition: object, message: str) -> None:
    """Raise an `InputError` unless the condition holds."""
    if not condition:
        raise InputError(message)
