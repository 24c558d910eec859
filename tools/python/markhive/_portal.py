"""An archive's queries and nodes."""

from __future__ import annotations

from . import _markhive
from ._table import Table


class Portal:
    """What `markhive portal` does to an archive. `archive.serve(receive=True)` then takes the nodes' rows."""

    def __init__(self, archive: _markhive.Archive) -> None:
        self._portal = _markhive.Portal(archive)

    def add_query(self, query: str) -> None:
        """Has every node run `SELECT ... BUFFER IN name`, or several such, in the place of any with the same buffer."""
        self._portal.add_query(query)

    def drop_query(self, buffer: str) -> None:
        """Stops a query. Its stream stays, and takes the rows that nodes still hold."""
        self._portal.drop_query(buffer)

    def queries(self) -> Table:
        """The queries that nodes run."""
        return Table(self._portal.queries())

    def add_node(self, node: str, *, replace: bool = False) -> str:
        """A new token, with which one node can send its rows. It cannot be shown again.

        Args:
            replace: Revoke the token that the node has.
        """
        return self._portal.add_node(node, replace)

    def revoke(self, node: str) -> None:
        """Revokes a node's token. Its rows stay."""
        self._portal.revoke(node)

    def nodes(self, *, buffers: bool = False) -> Table:
        """Each node's last contact, backlog and losses.

        Args:
            buffers: Give a row for each buffer of each node.
        """
        return Table(self._portal.nodes(buffers))
