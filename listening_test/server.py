"""Serving a test over HTTP."""

import ipaddress
import logging
import socket
from collections.abc import Callable
from pathlib import Path

from waitress.server import create_server

from immersiveflow.core.errors import InputError
from listening_test.app import MAX_REQUEST_BYTES, create_app

_THREADS = 8
_CONNECTIONS = 500  # a browser opens six


def serve(
    folder: Path | str,
    port: int = 8714,
    host: str = "127.0.0.1",
    checkout: Path | str | None = None,
    ready: Callable[[str], None] = lambda address: None,
) -> None:
    """Serve a test until interrupted. Arrivals and finishes go to the logger ``listening_test``.

    Parameters
    ----------
    folder
        The test's folder. Ratings are saved there.
    port
        Zero takes any free one.
    host
        The IPv4 address to listen on. By default only this computer can connect.
    checkout
        See `create_app`.
    ready
        Called with the test's address once it takes connections.
    """
    app = create_app(folder, checkout)
    try:
        listening = socket.create_server((host, port))
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {host}:{port}: {error}. Choose another --port or --host."
        ) from error
    with listening:
        address, port = listening.getsockname()
        if ipaddress.ip_address(address).is_loopback:
            app.config["TRUSTED_HOSTS"] = [host, address, "localhost"]  # no other site's name may lead here
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a short queue is normal
        server = create_server(
            app,
            sockets=[listening],
            threads=_THREADS,
            connection_limit=_CONNECTIONS,
            asyncore_use_poll=True,
            max_request_body_size=MAX_REQUEST_BYTES,
        )
        ready(f"http://{socket.gethostname() if address == '0.0.0.0' else host}:{port}/")
        server.run()
