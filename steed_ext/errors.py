"""Failures that kernels report. `steed` rewords them for users."""


class KernelError(Exception):
    """A kernel could not finish its work."""


class CorruptDataError(KernelError):
    """Stored bytes do not follow the format."""


class LimitError(KernelError):
    """The data is past a stated limit."""


class KindError(KernelError):
    """An aggregate met a kind that it cannot take."""


class ParseError(KernelError):
    """Malformed JSON, `offset` bytes into the parsed buffer. `fix` names what might help."""

    def __init__(self, cause: str, offset: int, fix: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.offset = offset
        self.fix = fix
