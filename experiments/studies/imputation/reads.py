"""The mask `reads`: the targets are sequenced to some depth, and calls with reads are scored like those without."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ....storage.errors import InputError
from ....storage.genotypes import MISSING, Genotypes, unphased_genotype
from ....storage.reads import BASE_ERROR, DEEP, Reads, likeliest_calls
from ....storage.sexes.karyotypes import impossible
from ....storage.truths.sequencing import Sequencing
from ....storage.truths.truth import Truth, read_array
from ...contract.parameters import NonNegative, Parameters, Positive
from ...contract.population import Population
from ...contract.seeds import Seeds, uniform_rows
from ...contract.situation import Resource
from ...contract.windows import Load
from ...designs import panel
from ...designs.casts import draw
from ...designs.maps import MapChoice, Placing, design_placing
from ...designs.observing import observe
from ...designs.reads import draw_reads
from ...designs.real_chips import dense_chip
from ...designs.splits import Sides, Split, design_split, pack, unpack
from ...designs.thinning import plan_thinning, thin
from .answer import Answer, Masked
from .hiding import known_phase, left_out
from .parts import Layout, Rows, hide_parts, longest_chromosome

UNEVENNESS = 0.7  # between that of whole genomes, about 0.3, and that of GBS, 1 or more
AMONG_SAMPLES = 0.5  # of the unevenness among markers
FEWEST_SCORED = 100  # calls that a replicate can expect
TAG = 100  # base pairs, within which markers are on the same reads


class Depth(Parameters):
    """How the targets are sequenced."""

    depth: Annotated[Positive, Field(le=100)] | None = Field(default=None, description="mean reads of a call")
    base_error: Annotated[NonNegative, Field(lt=0.5)] | None = Field(
        default=None, repr=False, description="share of the drawn reads that have the wrong allele"
    )
    unevenness: Annotated[NonNegative, Field(le=3)] | None = Field(
        default=None, repr=False, description="coefficient of variation of the markers' drawn depths"
    )


class ReadsMask(MapChoice, Sides, Depth):
    """The parameters of the mask `reads`."""


@dataclass(frozen=True)
class ReadsDesign:
    """A scenario in which the targets have a few reads at each marker."""

    depth: float
    base_error: float  # this and the next are 0 where real reads are thinned
    unevenness: float
    placing: Placing
    samples: bytes  # a bit for each that is sequenced, where there is no panel
    split: Split | None = None
    markers: bytes = b""  # those of the dense chip, where it lacks some
    keeps_phase: bool = False


def design_reads(population: Population, mask: ReadsMask) -> tuple[ReadsDesign, list[str]]:
    """Design one scenario, and return it with notes. Only a mask that says who the targets are has a panel."""
    truth = population.truth
    notes = left_out({name: population.n_markers(name) for name in population.chromosomes}, "markers")
    has_panel = any(getattr(mask, name) is not None for name in Sides.model_fields)
    is_distinct = np.isin(np.arange(len(truth.samples)), truth.distinct)
    placing, on_map = design_placing(population, mask, np.ones(truth.n_markers, bool))
    if truth.shallow_reads:
        depth, on_truth = _design_thinning(population, truth.shallow_reads, mask, has_panel=has_panel)
        samples = pack(is_distinct & ~truth.shallow_reads.is_blank)
        return ReadsDesign(depth, 0.0, 0.0, placing, samples), [*notes, on_truth, *on_map]

    if mask.groups is not None and mask.target_group is None:
        raise InputError("give `groups` a `target_group`, or a list of them")
    if mask.has("E") or (mask.has("B") and mask.other_group is None):
        raise InputError('panel E, and panel B with no `other_group`, are for mask = "array"')
    dense = dense_chip(truth)
    split, on_samples = design_split(truth, mask, dense=dense.samples) if has_panel else (None, [])
    design = ReadsDesign(
        mask.depth or 1.0,
        BASE_ERROR if mask.base_error is None else mask.base_error,
        UNEVENNESS if mask.unevenness is None else mask.unevenness,
        placing,
        b"" if has_panel else pack(is_distinct & dense.samples),
        split,
        b"" if dense.markers.all() else pack(dense.markers),
        has_panel and panel.keeps_phase(population),
    )
    return design, [*notes, *dense.notes, *on_samples, *on_map]


def _design_thinning(
    population: Population, sequencing: Sequencing, mask: ReadsMask, *, has_panel: bool
) -> tuple[float, str]:
    """Check that real reads can be thinned as asked. Returns the depth, and a note on what is scored."""
    if has_panel:
        raise InputError("a panel needs sure calls, and these rest on few reads; leave `targets` and its like out")
    if mask.base_error is not None or mask.unevenness is not None:
        raise InputError("its real reads are thinned, and have their own `base_error` and `unevenness`")
    own = float(f"{sequencing.depth:.3g}")
    if (depth := mask.depth or own) > own:
        raise InputError(f"depth = {depth:g} is over the {own:g} reads a call that it has")
    in_use = sum(map(population.n_markers, population.chromosomes)) / population.truth.n_markers
    if (n := in_use * plan_thinning(sequencing, depth).n_scored) < FEWEST_SCORED:
        raise InputError(
            f"only {n:,.0f} calls have enough reads to spare {DEEP} for a truth, and {FEWEST_SCORED} are needed; "
            "draw reads from known genotypes instead, or use `impute`, which needs no truth"
        )
    return depth, (
        f"in each replicate, some well-read markers are cut to the depth of any other, and up to {n:,.0f} of their "
        "calls are scored against the reads left out; markers that are bad in other ways are not imitated"
    )


def provided(design: ReadsDesign) -> list[Resource]:
    """Name what only some designs provide."""
    return ["panel"] if design.split else []


def needs_phasing(population: Population, design: ReadsDesign) -> bool:
    """Tell whether there is a panel, and it has missing or unphased calls."""
    return design.split is not None and panel.needs_phasing(population, design)


def load_of_reads(population: Population, design: ReadsDesign) -> Load:
    """Describe the longest chromosome."""
    markers, n = longest_chromosome(population, design.placing, design.markers), len(population.truth.samples)
    targets = design.split.targets if design.split else n
    return Load(markers, targets, n - targets, needs_phasing(population, design), has_reads=True)


def hide_reads(population: Population, seeds: Seeds, design: ReadsDesign) -> Iterator[Masked]:
    """Show the targets' reads, and the likeliest calls for algorithms that take no reads."""
    truth = population.truth
    layout = Layout(design.placing, load_of_reads(population, design), design.markers, makes_reads=True)
    casts = [(np.flatnonzero(unpack(design.samples)), None)]
    if design.split:
        casts = [(cast.targets, cast.panel) for cast in draw(truth, seeds, design.split)]
    for targets, in_panel in casts:

        def hide(
            markers: Genotypes, rows: Rows, targets: NDArray = targets, in_panel: NDArray | None = in_panel
        ) -> Masked:
            true = markers.isel(samples=targets)
            reads, calls = (_thinned if truth.shallow_reads else _drawn)(truth, true, targets, seeds, design)
            shown = replace(true, call_genotype=unphased_genotype(likeliest_calls(reads)), call_AD=reads)
            reference = None if in_panel is None else markers.isel(samples=in_panel)
            observed = observe(shown, panel=reference, panel_phase=design.keeps_phase, with_reads=True)
            phase = known_phase(true) if truth.heterozygosity and not truth.shallow_reads else None
            return observed, Answer(
                calls, calls != MISSING, rows, targets, len(truth.samples), markers.frequency, phase
            )

        yield from hide_parts(population, layout, hide)


def _uniform(truth: Truth, markers: Genotypes, seeds: Seeds, purpose: str, width: int) -> NDArray[np.float64]:
    """Give so many random numbers for each marker. Real reads get those of their tag's first marker."""
    assert markers.variant_row is not None
    rows = markers.variant_row - truth.chromosomes[markers.chromosome].start
    rows, place = np.unique(
        _tags(truth, markers.chromosome)[rows] if truth.shallow_reads else rows, return_inverse=True
    )
    return np.concatenate([own for _, own in uniform_rows(seeds.rng(purpose, markers.chromosome), rows, width)])[place]


@lru_cache(maxsize=1)
def _tags(truth: Truth, chromosome: str) -> NDArray[np.intp]:
    """Give each marker the first of those that lie close together with it."""
    position = read_array(truth, "variant_position", truth.chromosomes[chromosome])
    is_first = (np.diff(position, prepend=-TAG - 1) > TAG) | (position == 0)
    return np.maximum.accumulate(np.where(is_first, np.arange(len(position)), 0))


def _drawn(
    truth: Truth, true: Genotypes, targets: NDArray[np.intp], seeds: Seeds, design: ReadsDesign
) -> tuple[Reads, NDArray[np.int8]]:
    """Sequence known genotypes. Markers and samples each have a gamma-distributed factor on their depth."""
    from scipy.special import gammaincinv

    def factors(uniform: NDArray[np.float64], spread: float) -> NDArray[np.float64]:
        return gammaincinv(spread**-2, uniform) * spread**2 if spread > 1e-3 else np.ones_like(uniform)

    n = len(truth.samples)
    of_sample = factors(seeds.rng("sample depths").random(n)[targets], AMONG_SAMPLES * design.unevenness)
    of_marker = factors(_uniform(truth, true, seeds, "marker depths", 1), design.unevenness)
    uniform = _uniform(truth, true, seeds, "reads", 2 * len(targets)).reshape(-1, len(targets), 2)
    return draw_reads(true.counts, design.depth * of_marker * of_sample, design.base_error, uniform), true.counts


def _thinned(
    truth: Truth, true: Genotypes, targets: NDArray[np.intp], seeds: Seeds, design: ReadsDesign
) -> tuple[Reads, NDArray[np.int8]]:
    """Thin real reads, and call the truth from those that are left out."""
    assert truth.shallow_reads is not None and true.call_AD is not None and true.variant_row is not None
    of_markers = _uniform(truth, true, seeds, "cut markers", 2)
    of_calls = _uniform(truth, true, seeds, "reads", 4 * len(targets)).reshape(-1, len(targets), 4)
    plan = plan_thinning(truth.shallow_reads, design.depth)
    kept, calls = thin(plan, np.ascontiguousarray(true.call_AD), true.variant_row, targets, of_markers, of_calls)
    if true.call_ploidy is not None:
        calls[impossible(calls, true.call_ploidy)] = MISSING
    return kept, calls
