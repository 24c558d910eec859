"""The exceptions. Each is also the built-in one that a caller would think to catch."""


class MarkhiveError(Exception):
    """Anything that markhive refuses. The message says where, why, and what to do."""

    file: str | None
    """The file, or the option, that is at fault."""
    line: int | None
    """The line in that file, from 1. In a binary file or a data frame it is the row."""

    def __init__(self, message: str, file: str | None = None, line: int | None = None) -> None:
        super().__init__(message)
        self.file = file
        self.line = line

    def __str__(self) -> str:
        # KeyError would put it in quotes.
        return str(self.args[0])


class InvalidError(MarkhiveError, ValueError):
    """Some data, an option or a pattern is wrong."""


class NotFittedError(InvalidError, AttributeError):
    """A model was used before it had parameters."""


class NotFoundError(MarkhiveError, KeyError):
    """The archive, stream or column does not exist."""


class ConflictError(MarkhiveError, FileExistsError):
    """The stream already exists, or another writer changed it first."""


class LimitError(MarkhiveError, MemoryError):
    """The job is past the memory budget, or another stated limit."""


class DamagedError(MarkhiveError, OSError):
    """Stored bytes fail their checks."""


class FileError(MarkhiveError, OSError):
    """The operating system refused."""


class MissingFileError(FileError, FileNotFoundError):
    """A file does not exist."""
