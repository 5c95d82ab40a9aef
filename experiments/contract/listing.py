"""A study's entry in the registry, and those of other packages. Nothing heavy is imported, so `--help` can read it."""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


@dataclass(frozen=True)
class Listing:
    """Where a study's declarations are, each as "package.module:NAME". They are imported when first needed."""

    study: str  # its `Study`: what workers run
    presentation: str | None = None  # its `Presentation`: how its results are shown, if more than the objective is
    tables: tuple[str, ...] = ()  # the names of that presentation's tables, for `imputesweep table --help`
    replay: str | None = None  # its function from a population and one task's parts to a Dataset


@cache
def installed(group: str) -> dict[str, "EntryPoint"]:
    """Find what other packages name in the entry point group `imputesweep.GROUP`, by the names that campaigns use."""
    from importlib.metadata import entry_points

    return {entry.name.lower().replace("-", "_"): entry for entry in entry_points(group=f"imputesweep.{group}")}
