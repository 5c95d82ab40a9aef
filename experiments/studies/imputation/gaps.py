"""The mask `gaps`: well-typed samples get the real gaps of the others.

Its error is that at the real gaps, so a sample and a marker count by how many of those they have. Where no sample is
well typed, the best get only so many gaps that they have as many as the sample they imitate.
docs/reference/designs.md has the rules.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ....storage.arrays import count_true
from ....storage.errors import InputError
from ....storage.genotypes import MISSING, Genotypes
from ....storage.messages import counted
from ....storage.truths.truth import Truth
from ...contract.parameters import Count, Parameters
from ...contract.population import Population
from ...contract.seeds import Seeds
from ...contract.windows import Load
from ...designs import real_gaps
from ...designs.maps import MapChoice, Placing, design_placing
from ...designs.observing import observe
from ...designs.real_chips import DenseChip, dense_chip, rows_in_use, typing_of
from ...designs.splits import pack, unpack
from .answer import Answer, Masked
from .hiding import Noise, draws_at, known_phase, left_out, misread
from .parts import Layout, Rows, hide_parts, longest_chromosome

WELL_TYPED = 0.05  # the share of its calls that such a sample lacks, at most
ENOUGH_WELL_TYPED = 30  # samples; or a quarter of all
DISTURBANCE = 0.05  # the share of the well-typed samples' calls that a replicate hides
MOST_PATTERNS = 256  # of another file


class RealGaps(Parameters):
    """Whose gaps are copied, and to how many samples."""

    like: Path | None = Field(default=None, description="genotype file whose gaps are imitated")
    targets: Count | None = Field(default=None, description="well-typed samples that get gaps in a replicate")


class GapsMask(MapChoice, Noise, RealGaps):
    """The parameters of the mask `gaps`."""


@dataclass(frozen=True)
class GapsDesign:
    """A scenario in which well-typed samples get real gaps. Sets are bits for the truth store's samples or markers."""

    shown: bytes  # the samples that the algorithm gets
    markers: bytes  # those of their chip; empty for all
    receivers: bytes  # the samples that can get gaps
    lacking: bytes  # float64: for each sample of the truth store, the share of the markers that it lacks
    donors: bytes  # float64: the share of gaps in each pattern. The patterns are the truth's samples, or else:
    patterns: bytes  # those of another file, from `pack_gaps`
    targets: int
    rate: float  # the share of the imitated samples' calls that is missing
    noise: float = 0.0
    placing: Placing = field(default_factory=Placing)

    @property
    def plain(self) -> bool:
        """Whether calls and map are as given."""
        return not self.noise and self.placing == Placing()


class NoGaps(InputError):
    """There are no real gaps to copy."""


def design_gaps(population: Population, mask: GapsMask) -> tuple[GapsDesign, list[str]]:
    """Find the gaps and the samples that can get them, and return the design with notes for the user."""
    truth, dense = population.truth, dense_chip(population.truth)
    sizes = {name: int(dense.markers[truth.chromosomes[name]].sum()) for name in population.chromosomes}
    notes = [*dense.notes, *left_out(sizes, "markers"), *truth.repeats.notes()]
    shown = truth.distinct[dense.samples[truth.distinct]]
    n_markers = sum(sizes.values())
    n_gaps, n_known = np.zeros((2, len(truth.samples)))
    n_gaps[shown] = real_gaps.count_gaps(population, typing_of(population, None), dense.markers, shown)
    for name in population.chromosomes:
        for block in population.blocks(name):
            n_known += count_true(block.counts[dense.markers[block.variant_row]] != MISSING, axis=0)
    lacking = n_gaps / np.maximum(n_gaps + n_known, 1)
    # Whole chromosomes count against a sample here, or an empty well would pass for complete.
    receivers = _receivers(shown, np.where(n_known > n_markers / 2, lacking, 1 - n_known / n_markers)[shown])

    donors, patterns, rate = n_gaps / n_markers, b"", float(n_gaps[shown].mean() / n_markers)
    if mask.like is not None:
        donors, patterns = _of_file(population, mask.like, dense)
        rate = float(donors.mean())
    if not donors.any():
        raise NoGaps(f'{mask.like or "the population"} has no missing calls to imitate; use mask = "random"')
    if mask.targets and mask.targets > len(receivers):
        best = counted(len(receivers), "sample")
        raise InputError(f"targets = {mask.targets} needs more than the {best} typed well enough to get gaps")
    if (own := lacking[receivers].mean()) > WELL_TYPED:
        notes.append(f"few samples are well typed, so the gaps go to the best {len(receivers):,}, which lack {own:.0%}")

    placing, on_map = design_placing(population, mask, dense.markers)
    everyone = np.arange(len(truth.samples))
    design = GapsDesign(
        shown=pack(np.isin(everyone, shown)),
        markers=b"" if dense.markers.all() else pack(dense.markers),
        receivers=pack(np.isin(everyone, receivers)),
        lacking=lacking.astype("<f8").tobytes(),
        donors=donors.astype("<f8").tobytes(),
        patterns=patterns,
        targets=mask.targets or _usual_targets(donors, lacking[receivers], len(shown)),
        rate=round(rate, 9),
        noise=mask.genotyping_error,
        placing=placing,
    )
    return design, [*notes, *on_map]


def _receivers(samples: NDArray[np.intp], lacking: NDArray[np.float64]) -> NDArray[np.intp]:
    """Choose the well-typed samples, or where those are few, the best quarter."""
    well, quarter = lacking <= WELL_TYPED, -(-len(samples) // 4)
    if well.sum() >= min(quarter, ENOUGH_WELL_TYPED):
        return samples[well]
    return np.sort(samples[np.argsort(lacking, kind="stable")[:quarter]])


def _of_file(population: Population, path: Path, dense: DenseChip) -> tuple[NDArray[np.float64], bytes]:
    """Read the shares and the patterns of gaps of a file's samples that have about all markers."""
    typing = typing_of(population, path)
    samples = np.flatnonzero(dense.is_covered_by(typing.chips.typed)[typing.chips.of_sample])
    if not len(samples):
        raise NoGaps(f'{path} has {typing.chips.describe()}, all sparser than the population; use mask = "array"')
    n_gaps = real_gaps.count_gaps(population, typing, dense.markers, samples)
    kept = real_gaps.spread_over(np.arange(len(samples)), n_gaps, MOST_PATTERNS)
    patterns = real_gaps.pack_gaps(population, typing, dense.markers, samples[kept])
    return n_gaps[kept] / len(rows_in_use(population, dense.markers)), patterns


def _chances(donors: NDArray[np.float64]) -> NDArray[np.float64]:
    """Give each pattern's chance of being drawn. A few bad samples may hold most gaps, so no replicate misses them."""
    weights = np.maximum(donors, donors[donors > 0].mean()) * (donors > 0)
    return weights / weights.sum()


def _usual_targets(donors: NDArray[np.float64], lacking: NDArray[np.float64], n_shown: int) -> int:
    """Take as many receivers as leaves the samples about what they know."""
    known = 1 - lacking.mean()
    hidden = _chances(donors) @ np.maximum(donors - lacking.mean(), DISTURBANCE * known)
    return max(1, min(int(DISTURBANCE * known * len(lacking) / hidden), len(lacking), n_shown // 4))


def expected_scored(design: GapsDesign) -> float:
    """Estimate the calls that a replicate scores, for each marker."""
    shares = np.frombuffer(design.donors, "<f8")
    lacking = np.frombuffer(design.lacking, "<f8")[np.flatnonzero(unpack(design.receivers))].mean()
    return float(design.targets * _chances(shares) @ (shares * _scoring(shares, np.arange(len(shares)), lacking)))


def hide_gaps(population: Population, seeds: Seeds, design: GapsDesign) -> Iterator[Masked]:
    """Lay real gaps on some well-typed samples, which the algorithm gets among all others."""
    truth = population.truth
    shown, receivers = np.flatnonzero(unpack(design.shown)), np.flatnonzero(unpack(design.receivers))
    lacking, shares = np.frombuffer(design.lacking, "<f8"), np.frombuffer(design.donors, "<f8")
    donors, targets = _pairs(seeds, shares, receivers, lacking, design.targets)
    columns = np.searchsorted(shown, targets)
    scoring = _scoring(shares, donors, lacking[receivers].mean()) / (1 - lacking[targets])
    on_chip = unpack(design.markers) if design.markers else np.ones(truth.n_markers, bool)

    @cache
    def shares_on(name: str) -> _Shares:
        is_poorly_typed = lacking[targets] > WELL_TYPED
        return _count_shares(population, design, name, on_chip, donors, targets, is_poorly_typed)

    def hide(markers: Genotypes, rows: Rows) -> Masked:
        true, known = markers.isel(samples=shown), markers.counts != MISSING
        has_gaps, n_free, n_wanted = shares_on(markers.chromosome)
        free = _missing_in_donors(truth, design, markers, donors)[0] & has_gaps & known[:, targets]
        # Gaps gather at markers that the receivers often lack too. What can be hidden there counts for more.
        weight = 1 / np.maximum(known[:, receivers].mean(axis=1), 1 / len(receivers))
        draws = np.concatenate([own for _, own in draws_at(truth, markers, seeds, "calls", len(targets), np.float32)])
        hidden, scored = np.zeros((2, *true.counts.shape), bool)
        scored[:, columns] = free & (draws < weight[:, None] * scoring)
        hidden[:, columns] = scored[:, columns] | (free & (draws * n_free < n_wanted))

        read = misread(truth, markers, seeds, design.noise).isel(samples=shown) if design.noise else true
        phase = known_phase(true) if truth.heterozygosity else None
        answer = Answer(true.counts, scored, rows, shown, len(truth.samples), markers.frequency, phase)
        return observe(read, hidden=hidden), answer

    return hide_parts(population, Layout(design.placing, load_of_gaps(population, design), design.markers), hide)


def load_of_gaps(population: Population, design: GapsDesign) -> Load:
    """Describe the longest chromosome."""
    truth, markers = population.truth, longest_chromosome(population, design.placing, design.markers)
    return Load(markers, len(truth.samples), has_reads=bool(truth.shallow_reads))


class _Shares(NamedTuple):
    """How much of its donor's gaps each target gets on one chromosome."""

    has_gaps: NDArray[np.bool_]  # the donor does not lack the whole chromosome
    n_free: NDArray[np.int64]  # those gaps at which the target has a call
    n_wanted: NDArray[np.int64]


def _count_shares(
    population: Population,
    design: GapsDesign,
    name: str,
    on_chip: NDArray[np.bool_],
    donors: NDArray[np.intp],
    targets: NDArray[np.intp],
    is_poorly_typed: NDArray[np.bool_],
) -> _Shares:
    counts = np.zeros((5, len(targets)), np.int64)
    for block in population.blocks(name):
        missing, typed = _missing_in_donors(population.truth, design, block, donors)
        shown, known = on_chip[block.variant_row][:, None], block.counts[:, targets] != MISSING
        counted_flags = missing, typed, missing & shown, missing & shown & known, ~known & shown
        counts += [count_true(flags, axis=0) for flags in counted_flags]
    n_missing, n_typed, n_gaps, n_free, n_own = counts
    has_gaps = real_gaps.has_chromosome(n_missing, n_typed) | bool(design.patterns)
    # A target that is not well typed gets only as many gaps as its donor has more.
    return _Shares(has_gaps, n_free * has_gaps, n_gaps * has_gaps - n_own * is_poorly_typed)


def _pairs(
    seeds: Seeds, shares: NDArray[np.float64], receivers: NDArray[np.intp], lacking: NDArray[np.float64], n: int
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Draw patterns from the whole range of `shares`, and a receiver for each. Fewer gaps go to the better typed."""
    rng = seeds.rng("samples")
    order = rng.permutation(len(shares))
    order = order[np.argsort(shares[order], kind="stable")]
    steps = (np.arange(n) + rng.random(n)) / n
    donors = order[np.searchsorted(np.cumsum(_chances(shares)[order])[:-1], steps, "right")]
    targets = rng.permutation(receivers)[:n]
    return donors, targets[np.argsort(lacking[targets] * (lacking[targets] > WELL_TYPED), kind="stable")]


def _scoring(shares: NDArray[np.float64], donors: NDArray[np.intp], lacking: float) -> NDArray[np.float64]:
    """Give the share of each donor's gaps that is scored: less in those that are drawn more often."""
    mean = shares[shares > 0].mean()
    affordable = 1 if lacking <= WELL_TYPED else min(1, DISTURBANCE * (1 - lacking) / mean)
    return affordable * (1 - lacking) * mean / np.maximum(shares[donors], mean)


def _missing_in_donors(
    truth: Truth, design: GapsDesign, markers: Genotypes, donors: NDArray[np.intp]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Give the (markers, donors) calls that are missing among those that are typed, and the latter."""
    rows = markers.variant_row
    assert rows is not None
    if design.patterns:
        gaps = real_gaps.unpack_gaps(real_gaps.packed_patterns(design.patterns, truth.n_markers)[donors], rows)
        return gaps, np.ones_like(gaps)
    typed = truth.chips.typed[rows][:, truth.chips.of_sample[donors]]
    if markers.call_ploidy is not None:
        typed &= markers.call_ploidy[:, donors] != 0
    return (markers.counts[:, donors] == MISSING) & typed, typed
