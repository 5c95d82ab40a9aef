"""How a worker finds its driver, and TLS between them."""

import asyncio
import socket
from contextlib import suppress
from types import SimpleNamespace

import psutil
import pytest
from distributed import Security
from distributed.comm import connect, listen

from imputesweep.orchestrator.clusters.entry import find_driver
from imputesweep.orchestrator.clusters.network import driver_addresses, write_keys


@pytest.mark.parametrize("leaver", [0, 1], ids=["client", "server"])
@pytest.mark.parametrize("noticed_by", ["reading", "writing"])
def test_a_connection_that_breaks_does_not_break_another_in_its_thread(leaver, noticed_by):
    """Only a recent OpenSSL has the fault, such as that of conda-forge's Python."""
    security = Security.temporary()
    serving, calling = security.get_listen_args("scheduler"), security.get_connection_args("worker")

    async def two_pairs():
        accepted = asyncio.Queue()
        async with listen("tls://127.0.0.1:0", accepted.put, **serving) as listener:
            healthy, doomed = [(await connect(listener.contact_address, **calling), await accepted.get()) for _ in "ab"]
            doomed[leaver].abort()
            left = doomed[1 - leaver].stream.socket
            left.setblocking(True)
            with suppress(OSError):
                left.send(b"unheard")
                while noticed_by == "writing" or left.recv(1):
                    left.send(b"unheard")
            for sender, receiver in (healthy, healthy[::-1]):
                heard, _ = await asyncio.gather(receiver.read(), sender.write("still here"))
                assert heard == "still here"
            for end in (*healthy, *doomed):
                end.abort()

    asyncio.run(two_pairs())


def test_a_worker_passes_over_a_closed_port_and_a_stranger_or_names_them(tmp_path):
    async def ignore(comm):
        comm.abort()

    async def search(closed):
        driver, stranger = (
            listen("tls://127.0.0.1:0", ignore, **security.get_listen_args("scheduler"))
            for security in (write_keys(tmp_path / "keys"), Security.temporary())
        )
        async with driver, stranger:
            wrong = [closed, stranger.contact_address]
            found = await asyncio.to_thread(find_driver, [*wrong, driver.contact_address], tmp_path / "keys", 60)
            assert found == driver.contact_address
            return await asyncio.to_thread(pytest.raises, SystemExit, find_driver, wrong, tmp_path / "keys", 0)

    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        closed = f"tls://127.0.0.1:{unused.getsockname()[1]}"
        message = str(asyncio.run(search(closed)).value)
    assert f"{closed} (Connection refused) or tls://127.0.0.1:" in message and "`interface`" in message


def test_a_driver_offers_each_network_that_is_up_with_the_fastest_first(monkeypatch):
    links = {"lo": ("127.0.0.1", True, 0), "eth0": ("192.0.2.1", True, 1000), "eth1": ("192.0.2.2", False, 1000)}
    links["ib0"] = ("192.0.2.3", True, 100_000)
    addresses = {name: [SimpleNamespace(family=socket.AF_INET, address=link[0])] for name, link in links.items()}
    states = {name: SimpleNamespace(isup=link[1], speed=link[2]) for name, link in links.items()}
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: addresses)
    monkeypatch.setattr(psutil, "net_if_stats", lambda: states)

    def offered(listening, contact=None):
        return driver_addresses(SimpleNamespace(listen_address=listening, contact_address=contact))

    assert offered("tls://0.0.0.0:9") == ["tls://192.0.2.3:9", "tls://192.0.2.1:9"]
    assert offered("tls://192.0.2.1:9") == ["tls://192.0.2.1:9"]
    assert offered("tls://0.0.0.0:9", "tls://gate:8") == ["tls://gate:8"]
