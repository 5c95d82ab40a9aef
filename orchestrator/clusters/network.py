"""How workers reach their driver: its addresses, the run's certificate, and TLS that survives a peer's going."""

import socket
import ssl
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from distributed import Security
from distributed.comm.addressing import get_address_host_port
from distributed.comm.registry import backends
from distributed.comm.tcp import TLSBackend, TLSConnector

from .entry import CERTIFICATE, KEY


def driver_addresses(scheduler: Any) -> list[str]:
    """List where a worker may find this Dask scheduler. If it listens on all networks, the fastest comes first."""
    if scheduler.contact_address:
        return [scheduler.contact_address]
    host, port = get_address_host_port(scheduler.listen_address)
    if host not in ("0.0.0.0", "::"):
        return [scheduler.listen_address]
    links, networks = psutil.net_if_stats(), psutil.net_if_addrs()
    speeds = {name: link.speed for name, link in links.items() if link.isup}
    hosts = [
        address.address
        for name in sorted(networks, key=lambda name: -speeds.get(name, 0))
        for address in networks[name]
        if address.family == socket.AF_INET and name.partition(":")[0] in speeds  # eth0:1 is an alias of eth0
    ]
    outward = [host for host in hosts if not host.startswith("127.")]
    return [f"tls://{host}:{port}" for host in outward or hosts]


def write_keys(folder: Path) -> Security:
    """Make a certificate for this run alone, in a new `folder`. Whoever can read its key can run code as the user."""
    security: Any = Security.temporary()
    folder.mkdir(mode=0o700)
    for name, text in [(KEY, security.tls_worker_key), (CERTIFICATE, security.tls_worker_cert)]:
        (folder / name).touch(mode=0o600)
        (folder / name).write_text(text)
    return security


def _leaving_no_error(method: Callable[..., Any]) -> Callable[..., Any]:
    """Have a socket's method empty OpenSSL's queue of errors when the connection breaks.

    Recent OpenSSL records a broken pipe in that queue, of which a thread has one. Python leaves it there, and raises it
    at each later read of any other, healthy connection.
    """

    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            return method(*arguments, **keywords)
        except OSError as error:
            if not isinstance(error, ssl.SSLError):
                with suppress(ssl.SSLError):  # raising one of these is Python's only way to empty the queue
                    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("no such cipher")
            raise

    return call


class _Socket(ssl.SSLSocket):
    do_handshake = _leaving_no_error(ssl.SSLSocket.do_handshake)
    read = _leaving_no_error(ssl.SSLSocket.read)
    send = _leaving_no_error(ssl.SSLSocket.send)


def _with_our_sockets(arguments: dict[str, Any]) -> dict[str, Any]:
    if context := arguments.get("ssl_context"):
        context.sslsocket_class = _Socket
    return arguments


class _Connector(TLSConnector):
    async def connect(self, address: str, deserialize: bool = True, **arguments: Any) -> Any:
        return await super().connect(address, deserialize, **_with_our_sockets(arguments))


class _Backend(TLSBackend):
    def get_connector(self) -> Any:
        return _Connector()

    def get_listener(self, loc: str, handle_comm: Any, deserialize: bool, **arguments: Any) -> Any:
        return super().get_listener(loc, handle_comm, deserialize, **_with_our_sockets(arguments))


# On import, which is how nannies and workers get it: a nanny listens before it would call a preload's `dask_setup`.
backends["tls"] = _Backend()
# Dask looks for a default route, which `driver_addresses` does not need.
warnings.filterwarnings("ignore", "Couldn't detect a suitable IP address", RuntimeWarning)
