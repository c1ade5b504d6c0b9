"""The one error that users are meant to see."""


class InputError(Exception):
    """Something that a user gave cannot be used. The message is one line that names the cause."""
