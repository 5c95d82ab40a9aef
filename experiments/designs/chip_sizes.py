"""How large the chips of some scenarios are beside each other."""

from collections.abc import Mapping, Sequence
from typing import Any


def chip_sizes(scenarios: Sequence[Mapping[str, Any]]) -> list[float] | None:
    """Give the chips' sizes in one unit, or None unless all are given by their size or all by their step."""
    if all(values.get("chip_size") for values in scenarios):
        return [values["chip_size"] for values in scenarios]
    if not any(values.get(name) for values in scenarios for name in ("chip_size", "markers", "chip", "like")):
        return [1 / (values.get("every") or 1) for values in scenarios]
    return None
