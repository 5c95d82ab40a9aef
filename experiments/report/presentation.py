"""How a study's results are shown. Each study declares this in its own folder; the page and the terminal follow it.

Every part has a default. Nothing here imports matplotlib.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import xarray as xr

from .formatting import three_decimals

if TYPE_CHECKING:
    from .drawing import Chart, Sheet
    from .standings import Standings

Frame: TypeAlias = Any  # a pandas DataFrame; under that name, pyright takes every column and cell for a wide union
Values: TypeAlias = Mapping[str, Any]  # a scenario's population, mask and parameters; or a setting's algorithm and its
T = TypeVar("T")
Across: TypeAlias = Callable[[xr.Dataset, Sequence["Standings"]], Iterable[T]]  # makes something of all scenarios
Within: TypeAlias = Callable[[xr.Dataset, "Standings"], Iterable[T]]  # or of one


@dataclass(frozen=True)
class Column:
    """A score that stands beside the objective in tables of settings."""

    score: str
    heading: str
    write: Callable[[float], str] = three_decimals  # scales and rounds a mean; "" leaves the cell empty
    remark: str = ""  # a sentence under the report's table


@dataclass(frozen=True)
class Coverage:
    """What a study's intervals cover, in words."""

    in_brief: str = "Intervals are over replicates: they describe these samples, not others of their kind."
    in_methods: str = (
        "Replicates draw new masks on the same samples, so intervals describe these samples and not others of their "
        "kind."
    )
    sampled: str = "samples"  # what it takes more of, in a study whose scores have shifts


@dataclass(frozen=True)
class Baseline:
    """How sentences speak of the study's naive settings."""

    wins: str = "It is a naive baseline: nothing else that was tried does better."
    words: str = "the naive `{label}`"  # follows "lower than that of"
    matters: Callable[[Values], bool] = lambda scenario: True  # in other scenarios, no sentence speaks of it


@dataclass(frozen=True)
class Selection:
    """What `imputesweep table` is asked for."""

    settings: Mapping[str, str]  # by label, every scenario's setting: its best or the user's; "" where it has no best
    only: str | None = None  # the one scenario whose rows are wanted


@dataclass(frozen=True)
class CsvTable:
    """A table of `imputesweep table`."""

    rows: Callable[[xr.Dataset, Selection], Iterable[Frame]]  # in pieces, which all have the same columns
    needs: str = "finished tasks"  # what a campaign lacks if there is no piece


@dataclass(frozen=True)
class Advice:
    """The answer to a question that the scenarios pose together, such as which chip. Labels are in backticks."""

    headline: str
    details: Sequence[str] = ()
    scenarios: Sequence[str] = ()  # those that it rests on, the recommended one first


@dataclass(frozen=True)
class Sections:
    """What a study adds to the report. Each function yields nothing where it has nothing to show.

    Charts are listed by the short names that `plot` takes, which must differ within a study.
    """

    # The top of the page. The first advice is its headline.
    notices: Sequence[Across[str]] = ()
    advice: Sequence[Across[Advice]] = ()

    # The overview, of a campaign with several scenarios. Every study's charts stand between the first two.
    leading_charts: Mapping[str, Across["Chart"]] = field(default_factory=dict)
    overview_charts: Mapping[str, Across["Chart"]] = field(default_factory=dict)
    overview_sheets: Sequence[Across["Sheet"]] = ()

    # Each scenario that is shown in full and has a best setting.
    scenario_charts: Mapping[str, Within["Chart"]] = field(default_factory=dict)
    scenario_sheets: Sequence[Within["Sheet"]] = ()

    # Many charts, so only for the first scenario of each population and mask, and for those that the user names.
    in_depth: Mapping[str, Within["Chart"]] = field(default_factory=dict)
    in_depth_heading: str = "In depth"

    population_charts: Mapping[str, Callable[[xr.Dataset], Iterable["Chart"]]] = field(default_factory=dict)


@dataclass(frozen=True)
class Presentation:
    """All that the report and the command line know of a study."""

    columns: Sequence[Column] = ()
    fault_columns: Sequence[Column] = ()  # counts that the terminal shows last, and only where one is above zero
    coverage: Coverage = Coverage()
    baseline: Baseline = Baseline()
    tables: Mapping[str, CsvTable] = field(default_factory=dict)
    sections: Callable[[], Sections] = Sections  # a function, so that only a report waits for matplotlib
    # Takes a scenario and all settings, and marks those that only repeat another there. Tables leave them out.
    repeats: Callable[[Values, Sequence[Values]], Sequence[bool]] | None = None


PLAIN = Presentation()  # the objective alone
