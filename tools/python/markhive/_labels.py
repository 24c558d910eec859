"""Matrices and vectors whose rows or columns have labels, which are put in the order of the states."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ._errors import InvalidError
from ._frames import Frame, framed
from ._sequences import Floats, floats, stacked
from ._series import array_of, is_pandas


def state_list(states: Any) -> list[str]:
    """The names in the option `states`."""
    return [str(state).strip() for state in (states.split(",") if isinstance(states, str) else states)]


def state_names(states: Any, count: int, source: str) -> list[str]:
    """A name for each of so many columns."""
    names = [f"s{number + 1}" for number in range(count)] if states is None else state_list(states)
    if count == 0:
        raise InvalidError(f"{source} has no states", source)
    if len(names) != count:
        raise InvalidError(f"there are {len(names)} states, but {source} has {count} columns; name each", "states")
    return names


def _texts(labels: Iterable[Any]) -> list[str]:
    return [str(label).strip() for label in labels]


def _numbers(count: int, first: int = 0) -> list[str]:
    return _texts(range(first, first + count))


def _places(labels: list[str], wanted: Sequence[str]) -> list[int] | None:
    """Where each wanted name is, if the labels are just those names, in any letter case."""
    for spell in (str, str.lower):
        place = {spell(label): position for position, label in enumerate(labels)}
        if len(place) == len(labels) == len(wanted) and place.keys() == set(map(spell, wanted)):
            return [place[spell(name)] for name in wanted]
    return None


def _order(labels: Iterable[Any], wanted: Sequence[str], name: str) -> list[int]:
    """Labels match by name, or else by number if they are pandas' own 0, 1 and so on."""
    texts = _texts(labels)
    places = _places(texts, wanted) or _places(texts, _numbers(len(wanted)))
    if places is None:
        cause = f"{name} is labelled {', '.join(texts[:12])}, where {', '.join(wanted[:12])} are expected"
        raise InvalidError(f"{cause}; make the names agree, or give an array", name)
    return places


def in_order(values: Any, name: str, rows: Sequence[str], columns: Sequence[str] | None = None) -> Any:
    """A labelled vector or table as an array with these rows and columns. Anything else stays as it is."""
    if isinstance(values, Mapping) or is_pandas(values, "Series"):
        items = list(values.items())
        return floats([cell for _, cell in items], name)[_order((label for label, _ in items), rows, name)]
    frame = framed(values, name)
    if not isinstance(frame, Frame):
        return values
    table = stacked(frame, frame.own)
    table = table if frame.index is None else table[_order(frame.index, rows, name)]
    return table if columns is None else table[:, _order(frame.own, columns, name)]


def _square(frame: Frame) -> tuple[list[str], Floats]:
    """A matrix's states, and its values with the rows in the order of the columns."""
    labels, rows, count = list(frame.own), frame.index, len(frame)
    if len(labels) == count + 1:
        labels.remove(namer := frame.find("from", among=labels) or labels[0])
        rows = array_of(frame.columns[namer]).tolist()
    if len(labels) != count or count == 0:
        raise InvalidError(f"{frame.name} has {count} rows and {len(labels)} columns; give a square matrix", frame.name)
    values = stacked(frame, labels)
    names = _texts(labels if rows is None else rows)
    if (places := _places(names, _texts(labels))) is not None:
        return labels, values[places]
    # They only count the rows, as pandas does from 0 and R from 1.
    if names in (_numbers(count), _numbers(count, 1)):
        return labels, values
    cause = f"the rows of {frame.name} are labelled {', '.join(names[:12])}, but its columns {', '.join(labels[:12])}"
    raise InvalidError(f"{cause}; label both with the states, or give an array", frame.name)


def ordered_matrix(matrix: Any, name: str, states: Sequence[str]) -> Any:
    """A frame as an array in the order of the states. Anything else stays as it is."""
    frame = framed(matrix, name)
    if not isinstance(frame, Frame):
        return matrix
    labels, values = _square(frame)
    places = _order(labels, states, name)
    return values[np.ix_(places, places)]


def matrix_to_import(matrix: Any, name: str, states: Collection[str] | None) -> Any:
    """A frame as `import` matches it: by name, or as an array if it is numbered and `states` are known not to be."""
    frame = framed(matrix, name)
    if not isinstance(frame, Frame):
        return matrix
    labels, values = _square(frame)
    places = _places(labels, _numbers(len(labels)))
    if places is not None and states is not None and not set(labels) <= set(states):
        return values[np.ix_(places, places)]
    return Frame(dict(zip(labels, values.T, strict=True)), name)


def known_states(states: Any, marginals: Any) -> list[str] | None:
    """Names among which the states are, if the option or a wide frame shows them."""
    if states is not None:
        return state_list(states)
    is_wide = isinstance(marginals, Frame) and not (marginals.find("state") and marginals.find("p"))
    return list(marginals.columns) if is_wide else None
