"""The error for faults that a user can mend."""


class InputError(ValueError):
    """A file, array or setting cannot be used. The message names the cause."""
