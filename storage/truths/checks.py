"""Signs, in imported genotypes, of what would spoil an experiment."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..genotypes import MISSING, UNPLACED, allele_counts
from ..messages import counted, some
from .repeats import describe
from .truth import Truth, read_array, read_thinned

MARKERS = 2_000  # enough to judge by
MIN_MARKERS = 100  # with fewer, calls are complete by chance


def remarks(truth: Truth) -> Iterator[str]:
    """What is unusual but harmless."""
    contig, position = (read_array(truth, name) for name in ("variant_contig", "variant_position"))
    again = np.flatnonzero((np.diff(contig) == 0) & (np.diff(position) == 0) & (position[1:] > 0))
    if len(again):
        chromosomes = list(truth.chromosomes)
        sites = list(dict.fromkeys(f"{chromosomes[contig[row]]}:{position[row]}" for row in again))
        yield f"Kept all markers at {counted(len(sites), 'shared position')}: {some(sites)}."


def hazards(truth: Truth) -> Iterator[str]:
    names = Counter(read_array(truth, "variant_id").tolist())
    if repeated := [name for name, count in names.items() if count > 1]:
        yield f"{counted(len(repeated), 'marker name')} used more than once: {some(repeated)}."
    if list(truth.chromosomes) == [UNPLACED]:
        yield "no marker has a position, so only algorithms that need none can run; a map would place them."
    counts = allele_counts(read_thinned(truth, MARKERS))
    if empty := [truth.samples[sample] for sample in np.flatnonzero((counts == MISSING).mean(axis=0) > 0.99)]:
        yield f"{counted(len(empty), 'sample')} with next to no calls: {some(empty)}."
    yield from describe(truth.repeats, truth.samples)
    if len(counts) >= MIN_MARKERS and counts.size >= 10_000:
        yield from _filled(truth, counts)


def _filled(truth: Truth, counts: NDArray[np.int8]) -> Iterator[str]:
    if truth.missing > 1e-4:
        return
    frequency = np.maximum(counts, 0).mean(axis=1) / 2
    expected = np.mean(2 * frequency * (1 - frequency))
    inbred = 0.02 < truth.heterozygosity < 0.3 * expected
    yield (
        f"{'almost ' * bool(truth.missing)}no call is missing, "
        + (
            f"and {truth.heterozygosity:.1%} are heterozygous in what look like inbred lines: "
            "missing calls may have been filled in as heterozygotes"
            if inbred
            else "so missing calls may have been filled in already"
        )
        + ". Filled calls would be scored as truth; use the calls as observed if you have them."
    )
