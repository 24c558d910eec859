"""Model views."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ._archive import Archive


class ModelView:
    """What a `CREATE MODEL VIEW` made. `Archive.view` opens one, and `Archive.sql` queries it."""

    def __init__(self, archive: Archive, name: str) -> None:
        self._archive, self._name = archive, name
        self._definition: dict[str, Any] = json.loads(archive._archive.view_definition(name))

    @property
    def name(self) -> str:
        """As queries name it."""
        return self._name

    @property
    def statement(self) -> str:
        """The SQL that made it."""
        return str(self._definition["sql"])

    @property
    def keys(self) -> list[str]:
        """The columns of `FOR EACH`."""
        return [term["name"] for term in self._definition["keys"]]

    @property
    def variables(self) -> list[str]:
        """The columns of `USING`."""
        return [term["name"] for term in self._definition["variables"]]

    @property
    def values(self) -> list[str]:
        """The columns that are modelled."""
        return [term["name"] for term in self._definition["values"]]

    def plot(self, where: str | None = None, *, value: str | None = None, ax: Axes | None = None) -> Axes:
        """Draws the model over its readings: lines for the first ten groups, or a heat map of the first.

        It needs matplotlib. One group's fit gets a band of two standard errors.

        Args:
            where: A SQL condition on the view's columns, which chooses the readings, such as `"sensor = 3"`. The
                model is drawn across their range. They must differ in at most two variables.
            value: Which value to draw. By default the first.
        """
        from ._plot_view import plot_view

        return plot_view(self, where, value, ax)

    def __repr__(self) -> str:
        return f"<ModelView {self.name}: {', '.join(self.values)} over {', '.join(self.variables)}>"
