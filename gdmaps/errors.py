"""The one error for bad input, whose message can be reworded without reading its text."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Column:
    """A column in a message, by its name or its position."""

    name: object

    def __str__(self) -> str:
        return f"column {self.name!r}"


@dataclass(frozen=True)
class Row:
    """A row in a message, by its position among the rows that were given."""

    position: int

    def __str__(self) -> str:
        return f"row {self.position} (counting from 0)"


@dataclass(frozen=True)
class Parameter:
    """A parameter or argument in a message, and perhaps a value for it."""

    name: str
    value: object = ...

    def __str__(self) -> str:
        return self.name if self.value is ... else f"{self.name}={self.value!r}"


@dataclass(frozen=True)
class InPython:
    """Advice that only a caller in Python can take."""

    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class OnCommandLine:
    """Advice that only a user of the command can take."""

    text: str

    def __str__(self) -> str:
        return ""


type Part = str | Column | Row | Parameter | InPython | OnCommandLine


class InputError(ValueError):
    """Data, a parameter or a file that gdmaps cannot use. The message names the way out.

    Parameters
    ----------
    *parts : str, Column, Row, Parameter, InPython or OnCommandLine
        The message, in pieces.
    column, row, parameter : optional
        The attributes. Each is by default the first piece of its kind.

    Attributes
    ----------
    column : str, int or None
        The name of the column at fault, or its position in an array.
    row : int or None
        The position of the first row at fault, from 0. For a file in which no table was found,
        it is the row's number in the file.
    parameter : str or None
        The parameter or argument at fault, such as "n_neighbors" or "y".

    Examples
    --------
    >>> from gdmaps import GradientLayout, InputError
    >>> try:
    ...     GradientLayout().fit([[0, 1], [2, 3], [4, float("inf")]])
    ... except InputError as error:
    ...     print(error.parameter, error.column, error.row)
    X 1 2
    """

    def __init__(
        self,
        *parts: Part,
        column: object = None,
        row: int | None = None,
        parameter: str | None = None,
    ) -> None:
        self.parts, self.column, self.row, self.parameter = parts, column, row, parameter
        for part in parts:
            if isinstance(part, Column) and self.column is None:
                self.column = part.name
            elif isinstance(part, Row) and self.row is None:
                self.row = int(part.position)
            elif isinstance(part, Parameter) and self.parameter is None:
                self.parameter = part.name
        message = self.worded(str)
        opens_with_column = bool(parts) and isinstance(parts[0], Column)
        super().__init__(message[0].upper() + message[1:] if opens_with_column else message)

    def worded(self, word: Callable[[Part], str]) -> str:
        """The message in another interface's terms, such as a file's rows and a command's flags.

        Parameters
        ----------
        word : callable
            Gives the text for each piece of the message.

        Returns
        -------
        str
        """
        return "".join(map(word, self.parts))

    def restated(self, message: str) -> InputError:
        """The same fault under another message.

        Parameters
        ----------
        message : str

        Returns
        -------
        InputError
        """
        return InputError(message, column=self.column, row=self.row, parameter=self.parameter)


@contextmanager
def blaming(parameter: str) -> Iterator[None]:
    """Around a library's conversion of one argument: its refusal becomes an InputError."""
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(Parameter(parameter), f" cannot be read. {error}") from error


def listed(names: Sequence[object], most: int = 12) -> str:
    """Quoted names for a message, cut short if they are long or many."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(repr(str(name)[:60]) for name in names[:most]) + more
