"""Failures that a user can act on. Their messages are shown as they are, without a traceback."""


class AdheedError(Exception):
    """Something is wrong with the set-up or the input, and the message says what."""


class InputError(AdheedError):
    """A file, frame or message cannot be used. Sending it again will not help."""


class BusyError(AdheedError):
    """A limit of the server is reached. Try again later."""


class StageUnavailableError(AdheedError):
    """A stage failed or did not answer in time. A later call may work."""
