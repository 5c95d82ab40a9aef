"""How workers reach their driver: its addresses, the run's certificate, and TLS that survives a peer's going."""

import socket
import ssl
import warnings
from pathlib import Path
from typing import Any

import psutil
from distributed import Security
from distributed.comm import get_address_host_port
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


def _allow_abrupt_ends(arguments: dict[str, Any]) -> dict[str, Any]:
    """Have a connection that closes with no TLS goodbye, as all of Dask's do, end like any other.

    Otherwise OpenSSL leaves an error in the thread's queue, and with recent releases Python raises it at the next read
    of another, healthy connection. Dask's messages state their length, so one that is cut short is still noticed.
    """
    if context := arguments.get("ssl_context"):
        context.options |= getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)  # OpenSSL 1 lacks both it and the fault
    return arguments


class _Connector(TLSConnector):
    async def connect(self, address: str, deserialize: bool = True, **arguments: Any) -> Any:
        return await super().connect(address, deserialize, **_allow_abrupt_ends(arguments))


class _Backend(TLSBackend):
    def get_connector(self) -> Any:
        return _Connector()

    def get_listener(self, loc: str, handle_comm: Any, deserialize: bool, **arguments: Any) -> Any:
        return super().get_listener(loc, handle_comm, deserialize, **_allow_abrupt_ends(arguments))


# On import, which is how nannies and workers get it: a nanny listens before it would call a preload's `dask_setup`.
backends["tls"] = _Backend()
# Dask looks for a default route, which `driver_addresses` does not need.
warnings.filterwarnings("ignore", "Couldn't detect a suitable IP address", RuntimeWarning)
