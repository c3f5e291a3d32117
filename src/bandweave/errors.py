"""What bandweave raises and warns with."""


class InputError(ValueError):
    """Bad input. The message is one line that names the cause and the remedy."""


class InputWarning(UserWarning):
    """Input that is usable but suspect, or an assumption made on the user's behalf."""
