"""Choosing the scenario of a campaign that is most like the user's targets, and what is taken over from it.

The choice rests on the stored results alone, so it can be made after the population has grown.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ...storage.alignment.aligned import Aligned
from ...storage.chips import Chips
from ...storage.errors import InputError
from ...storage.messages import note
from ...storage.truths.targets import Targets
from ...storage.truths.truth import Truth
from ..studies.imputation.gaps import GapsDesign
from ..studies.imputation.masks import ArrayDesign, RandomDesign
from ..studies.imputation.reads import ReadsDesign
from .herd import Reference
from .rounds import DENSE

if TYPE_CHECKING:
    import xarray

UNLIKE = 2  # a scenario that is off by this factor may have another winner than the targets would
_MOST_LISTED = 10

_OF_THE_METHOD = ("panel", "cm_per_mb", "genetic_map", "assembly")  # parameters that `apply` takes over
# Those that suppose something of the targets, or of who is imputed beside them.
_OF_THE_TARGETS = ("target_group", "target_list", "leave_out", "genotyping_error", "middle_size", "dense_only")
_SIZES = ("targets", "panel_size")  # planning fills them in, so they follow the population


@dataclass(frozen=True)
class Candidate:
    """A scenario of the results."""

    index: int
    label: str
    values: Mapping[str, Any]  # its population, its mask and the mask's parameters
    best: str  # the label of the setting that has won it, if one has

    @property
    def lifts(self) -> bool:
        """Whether its targets get the markers that their chip lacks, and not only their missing calls."""
        return self.values["mask"] == "array"

    @property
    def has_reads(self) -> bool:
        """Whether its targets are sequenced."""
        return self.values["mask"] == "reads"

    @property
    def is_plain(self) -> bool:
        """Whether it has the whole population for its panel, and the population's map."""
        return not any(map(self.values.get, _OF_THE_METHOD))

    def distance_to(self, values: Mapping[str, Any]) -> float:
        """Tell how far another scenario's sizes are from this one's. It is infinite if anything else differs."""
        others = [name for name in self.values.keys() & values.keys() if name not in _SIZES]
        if any(self.values[name] != values[name] for name in others):
            return math.inf
        return sum(abs((self.values.get(name) or 0) - (values.get(name) or 0)) for name in _SIZES)


@dataclass(frozen=True)
class Likeness:
    """What a scenario should have in common with the targets."""

    density: float  # the share of the population's markers on the chip that has most to impute
    missing: float  # the share of their calls that is missing
    depth: float = 0.0  # the mean reads of a call, where the calls rest on few


def likeness_of(aligned: Aligned, chips: Chips, targets: Targets) -> Likeness:
    """Describe the targets. Only the chromosomes that they share with the population count."""
    spans = [rows for rows in aligned.truth.chromosomes.values() if chips.typed[rows].any()]
    density = chips.n_markers / sum(rows.stop - rows.start for rows in spans)
    lacking = (density < DENSE) * (1 - density) * chips.n_samples
    return Likeness(float(density[lacking.argmax()]), targets.missing, targets.depth if targets.reads_path else 0.0)


def of_one_population(candidates: Sequence[Candidate], own: set[str]) -> list[Candidate]:
    """Keep the scenarios of the campaign's only population, or of those that are the targets' `own` file."""
    kept = [one for one in candidates if one.values["population"] in own] or list(candidates)
    if len({one.values["population"] for one in kept}) > 1:
        raise _undecided("the campaign has several populations;", kept)
    return kept


def check_alike(candidates: Sequence[Candidate], may_differ: Collection[str], cause: str) -> None:
    """Ask the user to choose, for this `cause`, if the scenarios differ in any parameter but those that may."""
    deciding = [{name: value for name, value in one.values.items() if name not in may_differ} for one in candidates]
    if any(values != deciding[0] for values in deciding):
        raise _undecided(cause, candidates)


def factor_between(one: float, other: float) -> float:
    """Return the factor, 1 or more, between two sizes. It is infinite if either is unknown or zero."""
    return max(one / other, other / one) if one > 0 and other > 0 else math.inf


def nearest(candidates: Sequence[Candidate], targets: Likeness, sums: Callable[[], "xarray.DataArray"]) -> Candidate:
    """Choose the scenario that is most like the targets. `sums` opens the population's counts by marker."""
    is_sparse = targets.density < DENSE
    alike = [one for one in candidates if one.has_reads == bool(targets.depth)] or candidates
    alike = [one for one in alike if one.lifts == is_sparse] or alike
    alike = [one for one in alike if one.is_plain] or alike
    if len(alike) > 1 and not alike[0].is_plain:
        raise _undecided("each scenario has its own panel or map;", alike)
    alike = [one for one in alike if one.best] or alike

    def rank(one: Candidate) -> tuple[bool, float, int]:
        """Prefer a scenario that supposes nothing, then the nearer density or rate, and then the larger panel."""
        supposes = any(map(one.values.get, _OF_THE_TARGETS))
        return supposes, round(_off_by(one, targets, sums), 6), -(one.values.get("panel_size") or 0)

    return min(alike, key=rank)


def note_differences(chosen: Candidate, targets: Likeness, sums: Callable[[], "xarray.DataArray"]) -> None:
    """Say where the winner has won another task than the one at hand."""
    if chosen.has_reads != bool(targets.depth):
        won, have = ("with", "calls alone") if chosen.has_reads else ("without", "few reads")
        note(f"the settings were compared {won} reads, and the targets have {have}. Another may suit them better.")
        return
    if chosen.has_reads:
        return
    if chosen.lifts != (targets.density < DENSE):
        won = "at lifting a chip" if chosen.lifts else "at filling missing calls"
    elif chosen.lifts and _off_by(chosen, targets, sums) > UNLIKE:
        won = f"on a chip with {_chip_density(chosen, sums):.1%} of the markers"
    else:
        return
    note(
        f"the settings were compared {won}, and the targets have {targets.density:.1%} of the markers. "
        "Another may suit them better: `imputesweep init --targets` writes a campaign that finds out."
    )


def check_applicable(chosen: Candidate) -> None:
    """Refuse a scenario that cannot be imitated on real targets."""
    if chosen.values.get("positions") == "assembly":
        raise InputError(
            "`apply` keeps the population's positions, and this scenario has those of "
            f"{chosen.values['assembly']}; import the genotypes with that file as their map, and run again"
        )


def reference_of(truth: Truth, design: object) -> Reference:
    """Take over the panel and the map of a scenario's design."""
    assert isinstance(design, RandomDesign | GapsDesign | ArrayDesign | ReadsDesign)
    if isinstance(design, ArrayDesign) and design.panel:
        return Reference(design.split.whole_panel(), design.placing)
    return Reference(truth.distinct, design.placing)


def _chip_density(one: Candidate, sums: Callable[[], "xarray.DataArray"]) -> float:
    """Find the share of the markers that a scenario's chip holds: those at which it never hid a call."""
    if every := one.values.get("every"):
        return 1 / every
    hidden = sums().isel(scenario=one.index).sel(count="hidden")
    hidden = hidden.sel(setting=one.best) if one.best else hidden.max("setting")
    is_scored, chromosome = hidden.values > 0, hidden["variant_chromosome"].values.tolist()
    in_use = {name for name, scored in zip(chromosome, is_scored.tolist(), strict=True) if scored}
    n_markers = max(sum(name in in_use for name in chromosome), 1)
    return max(one.values.get("chip_size") or n_markers - is_scored.sum(), 1) / n_markers


def _off_by(one: Candidate, targets: Likeness, sums: Callable[[], "xarray.DataArray"]) -> float:
    """Return the factor, 1 or more, between the scenario's density or rate and the targets'."""
    if one.lifts:
        ratio = targets.density / _chip_density(one, sums)
    elif one.has_reads:
        ratio = max(targets.depth, 1e-9) / one.values["depth"]
    elif one.values["mask"] == "random":
        ratio = max(targets.missing, 1e-9) / one.values["rate"]
    else:
        ratio = 1.0  # real gaps
    return math.exp(abs(math.log(ratio)))


def _undecided(cause: str, candidates: Sequence[Candidate]) -> InputError:
    labels = [repr(one.label) for one in candidates[:_MOST_LISTED]]
    if len(candidates) > _MOST_LISTED:
        labels.append("...")
    return InputError(f"{cause} choose with --scenario from {', '.join(labels)}")
