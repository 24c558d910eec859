"""The web page."""

from __future__ import annotations

import atexit
import html
import threading
from typing import Self

from . import _markhive

NOTICE_SECONDS = 0.2


class Server:
    """Serves an archive's page on threads of its own, until it is closed or Python ends."""

    def __init__(self, native: _markhive.Server) -> None:
        self._server = native
        self._closed = threading.Event()
        self._relay = threading.Thread(target=self._pass_on_notices, name="markhive notices", daemon=True)
        self._relay.start()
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
        self._closed.set()
        self._relay.join()
        self._server.pass_on_notices()

    def _pass_on_notices(self) -> None:
        while not self._closed.wait(NOTICE_SECONDS):
            self._server.pass_on_notices()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Server {self.url}>"

    def _repr_html_(self) -> str:
        return f'<a href="{html.escape(self.url)}" target="_blank" rel="noreferrer">Open the page</a>'
