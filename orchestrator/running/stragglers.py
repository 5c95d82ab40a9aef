"""Finding the calls that hold up the end of the work, and idle workers that can make them too."""

from collections.abc import Iterator, Mapping

from ..clusters.cluster import Cluster

OVERDUE_SECONDS = 60.0  # that a call must have taken, at the least
_OVERDUE = 3  # times its expected length
_LATE = 0.5  # the share of that from which a worker is kept for it


class Stragglers:
    """Knows since when each call has been with its worker, by the roll's clock.

    `expected` has the seconds that calls should take, by key. One with NaN is never late.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._since: dict[tuple[str, str], float] = {}  # by the call's key and the worker's name

    def count_late(self, expected: Mapping[str, float]) -> int:
        """Count the calls that may soon need a second worker."""
        return len(self._later_than(_LATE, expected))

    def helpers(self, expected: Mapping[str, float]) -> Iterator[tuple[str, str]]:
        """Yield the key of each overdue call and the address of an idle worker, if possible on another host."""
        cluster, roll = self._cluster, self._cluster.roll
        places = [(key, member.name) for member in roll.members.values() for key in member.keys]
        self._since = {place: self._since.get(place, roll.clock) for place in places}
        if not (overdue := self._later_than(1, expected)):
            return
        usable = {address: cluster.usable[address] for address in cluster.elsewhere([])}
        idle = {address: member.name for address, member in usable.items() if len(member.keys) < member.threads}
        for key, worker in overdue:
            others = [address for address, name in idle.items() if name != worker]
            if others:
                apart = [one for one in others if cluster.host_of[idle[one]] != cluster.host_of.get(worker)]
                helper = (apart or others)[0]
                del idle[helper]
                yield key, helper

    def _later_than(self, share: float, expected: Mapping[str, float]) -> list[tuple[str, str]]:
        now = self._cluster.roll.clock
        return [
            (key, worker)
            for (key, worker), since in self._since.items()
            if key in expected and now - since > share * OVERDUE_SECONDS
            if now - since > share * _OVERDUE * expected[key]
        ]
