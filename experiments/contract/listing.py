"""A study's entry in the registry. It imports nothing heavy, so that `--help` can read it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Listing:
    """Where a study's two declarations are, each as "package.module:NAME". They are imported when first needed."""

    study: str  # its `Study`: what workers run
    presentation: str | None = None  # its `Presentation`: how its results are shown, if more than the objective is
    tables: tuple[str, ...] = ()  # the names of that presentation's tables, for `imputesweep table --help`
