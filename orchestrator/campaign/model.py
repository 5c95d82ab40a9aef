"""A campaign as a value: all that is asked for, checked as far as it can be without the genotypes."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from dask.utils import parse_timedelta
from pydantic import BeforeValidator, Field, StrictInt

from ...experiments.contract.algorithm import Method
from ...experiments.contract.parameters import Count, NonNegative, Parameters, Positive
from ...experiments.contract.study import Reporting, Study
from ...experiments.populations.curation import Curation
from ...storage.errors import InputError
from ...storage.formats.source import Source
from ...storage.messages import counted
from ...storage.metadata.phenotypes import PhenotypeFile
from ...storage.results.folder import RESULTS
from .searches import SearchRequest

MOST_TASKS = 10_000_000
MOST_ROWS = 100_000  # scenarios times settings


def _seconds(value: object) -> object:
    try:
        return parse_timedelta(value) if isinstance(value, str) else value
    except (ValueError, KeyError, IndexError):
        raise ValueError('should be seconds, or a time such as "30m" or "2h"') from None


class Options(Parameters):
    """What holds for the whole campaign. In a file, these stand at the top."""

    seed: StrictInt = Field(default=1, ge=0)
    replicates: Count = Field(default=10, le=1_000_000)
    timeout: Annotated[Positive, Field(le=1e8), BeforeValidator(_seconds)] = 24 * 3600  # seconds, for one task
    race: bool = False
    objective: str = ""  # the score that ranks settings; reading fills in the study's own
    # A setting whose error is within this share of the best's is tied.
    tolerance: NonNegative = Field(default=0.02, lt=1)


@dataclass(frozen=True)
class FromFile:
    """A population whose genotypes are the user's."""

    source: Source
    chromosomes: tuple[str, ...] | None
    curation: Curation
    seed: int
    phenotypes: PhenotypeFile | None = None


@dataclass(frozen=True)
class Simulated:
    """A population that is simulated from one of the recipes."""

    recipe: str
    parameters: Parameters
    curation: Curation
    seed: int


@dataclass(frozen=True)
class ScenarioRequest:
    """A mask with its parameters, on one population. Planning may make several scenarios of it."""

    place: str  # where the campaign asks for it, for messages
    population: str
    mask: str
    parameters: Parameters
    name: str | None = None  # the user's short name for it


@dataclass(frozen=True)
class SettingRequest:
    """An algorithm with its parameters."""

    place: str
    method: Method[object, Reporting]


@dataclass(frozen=True, repr=False)
class Campaign:
    """Populations, the scenarios to try on them, and the settings to compare. `reading` makes one."""

    study: Study
    options: Options
    populations: Mapping[str, FromFile | Simulated]
    scenarios: tuple[ScenarioRequest, ...]
    settings: tuple[SettingRequest, ...]
    text: str  # its spelling in TOML, which the results keep
    home: Path  # the absolute folder from which its relative paths start
    folder: Path  # the absolute folder of its results
    file: Path | None = None  # where it was read from, as the user named that
    prices: Parameters | None = None  # of genotyping; they enter no key
    searches: tuple[SearchRequest, ...] = ()  # the setting that each starts from is among the `settings`

    def __repr__(self) -> str:
        sizes = {"population": self.populations, "scenario": self.scenarios, "setting": self.settings}
        parts = [counted(len(members), noun) for noun, members in sizes.items()]
        if self.searches:
            parts.append(f"{sum(search.size - 1 for search in self.searches):,} more to search")
        name = self.file or self.folder.name
        return f"<Campaign {name}: {', '.join(parts)}, {counted(self.options.replicates, 'replicate')}>"

    def __fspath__(self) -> str:
        """Stand for its folder where a path is wanted, as in `open_results`."""
        return str(self.folder)

    @property
    def name(self) -> str:
        """What messages call it."""
        return str(self.file or self.folder)

    @property
    def store(self) -> Path:
        """Its results store."""
        return self.folder / RESULTS


def check_size(scenarios: int, settings: int, replicates: int) -> None:
    """Refuse a campaign that is past the limits, before its grids are expanded."""
    size = f"{scenarios:,} scenarios x {settings:,} settings"
    if (tasks := scenarios * settings * replicates) > MOST_TASKS:
        raise InputError(f"{size} x {replicates:,} replicates make {tasks:,} tasks; the limit is {MOST_TASKS:,}")
    if scenarios * settings > MOST_ROWS:
        raise InputError(f"{size} make {scenarios * settings:,} combinations; the limit is {MOST_ROWS:,}")
