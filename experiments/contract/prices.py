"""A campaign's table `[prices]`, as planning knows it. Each study that takes one has keys of its own."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .parameters import Parameters


class Priced(NamedTuple):
    """A scenario that needs a price."""

    short_name: str | None
    values: Mapping[str, Any]  # its mask, and the mask's parameters


class PriceList(Parameters):
    """The base of a study's prices."""

    def check(self, scenarios: Sequence[Priced]) -> None:
        """Raise InputError if these prices would mislead about these scenarios."""

    def mismatches(self, scenarios: Sequence[Priced]) -> list[str]:
        """Say which prices no scenario uses, and which prices the scenarios lack."""
        raise NotImplementedError
