"""Signs, in imported genotypes, of what would spoil an experiment."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from ..genotypes import MISSING, UNPLACED
from ..inbreeding import LINES, heterozygosity
from ..messages import counted, some
from ..sexes import karyotypes
from . import sequencing
from .account import Account
from .repeats import describe
from .truth import Truth, read_array, read_tallies, read_thinned

MARKERS = 2_000  # enough to judge by
NEXT_TO_ALL = 0.99
MIN_MARKERS = 100  # with fewer, calls are complete by chance
MOST_MISSING_IF_FILLED = 1e-4
RESIDUAL_HETEROZYGOSITY = 0.02  # what inbred lines show with no filling


def remarks(truth: Truth) -> Iterator[str]:
    """Say what is unusual but harmless."""
    if len(truth.chips.names) > 1:
        yield f"Found {len(truth.chips.names)} chips: {truth.chips.describe()}."
    if truth.sequencing:
        yield from sequencing.describe(truth.sequencing)
    contig, position = (read_array(truth, name) for name in ("variant_contig", "variant_position"))
    again = np.flatnonzero((np.diff(contig) == 0) & (np.diff(position) == 0) & (position[1:] > 0))
    if len(again):
        chromosomes = list(truth.chromosomes)
        sites = list(dict.fromkeys(f"{chromosomes[contig[row]]}:{position[row]}" for row in again))
        yield f"Kept all markers at {counted(len(sites), 'shared position')}: {some(sites)}."
    yield from karyotypes.describe(truth.karyotypes, truth.samples)[0]


def repeat_warnings(truth: Truth) -> list[str]:
    """Say which samples match, and what was decided about them."""
    return list(describe(truth.repeats, truth.samples, 'a campaign\'s repeats = "{}"'))


def without_repeats(account: Account, truth: Truth) -> Account:
    """Take the `repeat_warnings` out of a store's account."""
    about_repeats = repeat_warnings(truth)
    return Account(account.lines, [warning for warning in account.warnings if warning not in about_repeats])


def hazards(truth: Truth) -> Iterator[str]:
    """Say what would spoil an experiment: repeated names or samples, no map, empty samples and filled calls."""
    names = Counter(read_array(truth, "variant_id").tolist())
    if repeated := [name for name, count in names.items() if count > 1]:
        yield f"{counted(len(repeated), 'marker name')} used more than once: {some(repeated)}."
    if list(truth.chromosomes) == [UNPLACED]:
        yield "no marker has a position, so only algorithms that need none can run; a map would place them."
    if truth.shallow_reads:
        yield from sequencing.describe_blanks(truth.shallow_reads, truth.samples)
    elif empty := _empty_samples(truth):
        yield f"{counted(len(empty), 'sample')} with next to no calls: {some(empty)}."
    yield from repeat_warnings(truth)
    yield from karyotypes.describe(truth.karyotypes, truth.samples)[1]
    if truth.n_markers >= MIN_MARKERS and truth.n_markers * len(truth.samples) >= 10_000:
        yield from _filled(truth)


def _empty_samples(truth: Truth) -> list[str]:
    if truth.missing * len(truth.samples) < NEXT_TO_ALL:  # not even one sample's worth of calls is missing
        return []
    missing = (read_thinned(truth, MARKERS) == MISSING).mean(axis=0)
    return [truth.samples[sample] for sample in np.flatnonzero(missing > NEXT_TO_ALL)]


def _filled(truth: Truth) -> Iterator[str]:
    """Warn where so few calls are missing that the gaps have probably been filled."""
    if truth.missing > MOST_MISSING_IF_FILLED:
        return
    share = heterozygosity(read_tallies(truth))
    sign = "almost no call is missing" if truth.missing else "no call is missing"
    if share.observed > RESIDUAL_HETEROZYGOSITY and share.is_under(LINES):
        suspicion = (
            f"and {share.observed:.1%} are heterozygous in what look like inbred lines: "
            "missing calls may have been filled in as heterozygotes"
        )
    else:
        suspicion = "so missing calls may have been filled in already"
    yield f"{sign}, {suspicion}. Filled calls would pass for truth; use the calls as observed if you have them."
