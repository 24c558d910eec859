"""The web page."""

from __future__ import annotations

import atexit
import html
from typing import Self

from . import _markhive


class Server:
    """Serves an archive's page on threads of its own, until it is closed or Python ends."""

    def __init__(self, native: _markhive.Server) -> None:
        self._server = native
        # This also keeps it alive when its caller does not.
        atexit.register(self.close)

    @property
    def url(self) -> str:
        """The page's address, with its token."""
        return self._server.url

    @property
    def address(self) -> str:
        """The same without the token, for nodes to ship to."""
        return self._server.address

    def close(self) -> None:
        """Stops serving, and cancels the queries that are running."""
        atexit.unregister(self.close)
        self._server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Server {self.url}>"

    def _repr_html_(self) -> str:
        return f'<a href="{html.escape(self.url)}" target="_blank" rel="noreferrer">Open the page</a>'
