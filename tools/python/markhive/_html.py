"""The forms that notebooks show."""

from collections.abc import Iterable, Sequence
from html import escape

LONGEST_CELL = 120


def _cell(tag: str, text: str) -> str:
    short = text if len(text) <= LONGEST_CELL else text[: LONGEST_CELL - 1] + "…"
    return f"<{tag}>{escape(short)}</{tag}>"


def table(header: Sequence[str], rows: Iterable[Sequence[str]], caption: str) -> str:
    """Everything in it is escaped."""
    head = "".join(_cell("th", name) for name in header)
    body = "".join(f"<tr>{''.join(_cell('td', cell) for cell in row)}</tr>" for row in rows)
    return f"<div><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{_cell('small', caption)}</div>"
