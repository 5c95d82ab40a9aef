"""Finding the samples whose calls are nearly those of another, without comparing every pair.

Samples take their turn from the best called to the worst. Each is held against the *originals*: the earlier
ones with no tight match. A sample matches one original at most, so one with few calls cannot link two others.

A pair's *distance* is its share of differing calls, over the share at which two random samples differ.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from ..arrays import count_true
from ..formats.source import spans
from ..genotypes import MISSING, bit_planes
from ..inbreeding import genotype_tallies

TIGHT = 0.03  # the largest distance that the usual rates of error explain
MATCH = 0.075  # the largest that errors explain at all
NEAR = 0.2  # the largest distance of a near miss
IN_STRETCHES = 1e-4  # a pair with a lower `scatter` is of relatives, whatever the other pairs are like
SUSPECT = 0.05  # one with a lower `scatter` may be
SECTIONS = 20  # of the genome
LEAST_COVERED = 0.5  # the share of the original's sections in which a matching sample has calls too
READ_LENGTH = 150  # base pairs
LEAST_EVIDENCE = 30  # differences that two random samples would show at the markers that a pair shares

# A probe is a random set of a sample's calls. An original at distance d agrees with all of them with a chance of
# about exp(-PROBE_DIFFERENCES * d), so one of the probes finds a match, and nearly every near miss.
PROBES = 16
PROBE_DIFFERENCES = 8
LONGEST_PROBE = 500  # calls
MOST_CANDIDATES = 64  # originals that a sample is compared with at every marker

SURVEYED_SAMPLES = 400
SURVEYED_MARKERS = 4096
_TILE = 128  # markers that are turned into bits at a time; a multiple of 64


@dataclass(frozen=True)
class Pair:
    """A sample and the nearest of the better-called originals."""

    sample: int
    original: int
    differing: int  # calls
    shared: int  # markers at which both are called
    distance: float
    scatter: float  # the chance that errors would crowd together as much as its differences do

    @property
    def matches(self) -> bool:
        """Tell whether the differences are few and scattered, as errors are. Otherwise the pair is a near miss."""
        return self.distance <= MATCH and self.scatter >= IN_STRETCHES

    @property
    def is_tight(self) -> bool:
        """Tell whether the usual rates of error explain the differences."""
        return self.distance <= TIGHT


@dataclass(frozen=True)
class Neighbours:
    """The close pairs among some samples, and what is needed to judge them."""

    pairs: list[Pair]  # one for each sample that has an original within NEAR
    has_near_miss: NDArray[np.bool_]  # (samples,) an original that is within NEAR of another
    evidence: NDArray[np.float64]  # (samples,) differences that a random sample would show at its calls


def find_neighbours(calls: NDArray[np.int8], samples: NDArray[np.intp], position: NDArray | None = None) -> Neighbours:
    """Search among these `samples` of the (markers, samples) allele counts, whose markers are in genome order.

    `position` gives the markers' base pairs, and 0 where those are unknown.
    """
    usual = usual_difference(calls)
    called = np.sum([count_true(calls[span] != MISSING, axis=0) for span in spans(*calls.shape)], axis=0)
    evidence = called.astype(np.float64) * usual
    order = samples[np.argsort(-called[samples], kind="stable")]
    order = order[evidence[order] >= LEAST_EVIDENCE]
    index = _Index(calls, order, usual, np.zeros(len(calls), int) if position is None else position)

    pairs, has_near_miss = [], np.zeros(len(called), bool)
    for turn, sample in enumerate(order.tolist()):
        near = index.pairs(turn, order)
        if match := next((pair for pair in near if pair.matches), None):
            pairs.append(match)
        elif near:
            pairs.append(near[0])
            has_near_miss[[sample, *(pair.original for pair in near)]] = True
        if not (match and match.is_tight and match.scatter >= SUSPECT):
            index.add_original(turn)
    return Neighbours(pairs, has_near_miss, evidence)


def find_near(
    calls: NDArray[np.int8], n_originals: int, usual: float, position: NDArray | None = None
) -> Iterator[list[Pair]]:
    """Hold each later sample of (markers, samples) counts against the first `n_originals`, and against no other.

    For each that has any, yield its pairs within NEAR, nearest first. `usual` is the `usual_difference`.
    """
    samples = np.arange(calls.shape[1])
    index = _Index(calls, samples, usual, np.zeros(len(calls), int) if position is None else position)
    for turn in range(n_originals):
        index.add_original(turn)
    for turn in range(n_originals, len(samples)):
        has_evidence = np.count_nonzero(index.calls_of(turn) != MISSING) * usual >= LEAST_EVIDENCE
        if has_evidence and (near := index.pairs(turn, samples)):
            yield near


def usual_difference(calls: NDArray[np.int8]) -> float:
    """Measure the share of (markers, samples) calls at which two random samples differ, where both are called."""
    counts = genotype_tallies(calls).astype(float)
    called = counts.sum(axis=1)
    differing = called**2 - (counts**2).sum(axis=1)
    return float(differing.sum() / max((called * (called - 1)).sum(), 1))


def chance_matches(calls: NDArray[np.int8], samples: NDArray[np.intp]) -> float:
    """Estimate the pairs that would match if one half of the markers said nothing of the other.

    It is estimated from the pairs that match on one half alone, among some of the samples and markers.
    """
    rng = np.random.default_rng(0)
    markers = np.sort(rng.permutation(len(calls))[:SURVEYED_MARKERS])
    surveyed = calls[np.ix_(markers, rng.permutation(samples)[:SURVEYED_SAMPLES])]
    if min(surveyed.shape) < 2:
        return 0.0
    first, second = map(_matching_pairs, np.array_split(surveyed, 2))
    n_pairs = len(samples) * (len(samples) - 1) / 2
    return float(n_pairs * np.mean(first & ~second) * np.mean(second & ~first))


def _matching_pairs(half: NDArray[np.int8]) -> NDArray[np.bool_]:
    """Tell for each pair of samples whether it is within MATCH on this half of the markers."""
    planes, usual = bit_planes(half.T), usual_difference(half)
    counts = [compare(planes[:, sample], planes[:, :sample]) for sample in range(1, half.shape[1])]
    differing, shared = np.hstack(counts)
    return (shared * usual >= LEAST_EVIDENCE / 2) & (differing <= MATCH * shared * usual)


def compare(own: NDArray[np.uint64], others: NDArray[np.uint64]) -> tuple[NDArray, NDArray]:
    """Count the calls at which bit planes differ, and the markers that both have. `own` is one sample, or as many."""
    both = own[0] & others[0]
    differs = both & ((own[1] ^ others[1]) | (own[2] ^ others[2]))
    return np.bitwise_count(differs).sum(axis=1), np.bitwise_count(both).sum(axis=1)


def chance_of_crowding(differs: NDArray[np.bool_]) -> float:
    """Give the chance that scattered errors lie as close together as these differences do along the markers.

    Relatives differ in stretches, so theirs is low.

    >>> markers = np.arange(1000)
    >>> chance_of_crowding(np.isin(markers, [500, 502, 503, 507])) < 1e-4
    True
    >>> chance_of_crowding(np.isin(markers, [90, 300, 503, 800]))
    1.0
    """
    gaps = np.diff(np.flatnonzero(differs))
    # Between scattered errors, a gap's surprise is exponential with a mean of 1, so their sum has a gamma distribution.
    surprise = -np.log(-np.expm1(-gaps * differs.mean())).sum()
    if surprise <= 2 * len(gaps):  # real errors crowd a little, which many of them would prove
        return 1.0
    return float(scipy.special.gammaincc(len(gaps), surprise))


class _Index:
    """The originals so far, as bits, so that one operation holds a call against 64 of them."""

    def __init__(self, calls: NDArray[np.int8], samples: NDArray[np.intp], usual: float, position: NDArray) -> None:
        """Index these `samples` of (markers, samples) `calls`, in the order of their turns. None is an original yet."""
        self.usual, self.position, self.markers = usual, position, np.arange(len(calls))
        self.is_complete = calls.min(initial=0) != MISSING
        words = -(-len(samples) // 64)
        self.by_sample = np.empty((3, len(samples), -(-len(calls) // 64)), np.uint64)
        self.known = np.empty((len(calls), words), np.uint64)
        self.fits = np.empty((3, len(calls), words), np.uint64)  # [count, marker]: has it, or has no call
        for start in range(0, len(calls), _TILE):
            rows = slice(start, start + _TILE)
            tile = calls[rows].take(samples, axis=1)
            known, one, two = bit_planes(tile)
            self.known[rows], self.fits[:, rows] = known, (~one, (one & ~two) | ~known, two | ~known)
            self.by_sample[..., start // 64 : (start + _TILE) // 64] = bit_planes(np.ascontiguousarray(tile.T))
        self.originals = np.zeros(words, np.uint64)
        self.n_originals = 0
        self.originals_called = np.zeros(len(calls), np.int32)  # at each marker
        self.rng = np.random.default_rng(0)

    def calls_of(self, turn: int) -> NDArray[np.int8]:
        """Give one sample's allele counts."""
        known, one, two = np.unpackbits(self.by_sample[:, turn].view(np.uint8), axis=1, count=len(self.markers))
        return (known + one + two).view(np.int8) - 1

    def add_original(self, turn: int) -> None:
        """Let later samples be held against this one."""
        self.originals.view(np.uint8)[turn // 8] |= 128 >> turn % 8
        self.n_originals += 1
        if not self.is_complete:
            self.originals_called += self.calls_of(turn) != MISSING

    def pairs(self, turn: int, samples: NDArray[np.intp]) -> list[Pair]:
        """Pair a sample with each original that is `near`. `samples` has the sample of each turn."""
        sample = int(samples[turn])
        return [
            Pair(sample, int(samples[other]), differing, shared, distance, self.scatter(turn, other, distance))
            for other, differing, shared, distance in self.near(turn)
        ]

    def near(self, turn: int) -> list[tuple[int, int, int, float]]:
        """Find the originals within NEAR, nearest first: their turn, differing calls, shared markers, distance."""
        others = self._candidates(turn)
        differing, shared = compare(self.by_sample[:, turn], self.by_sample[:, others])
        expected = shared * self.usual
        distance = differing / np.maximum(expected, 1)
        close = np.flatnonzero((expected >= LEAST_EVIDENCE) & (distance <= NEAR))
        close = close[np.argsort(distance[close], kind="stable")]
        return [(int(others[i]), int(differing[i]), int(shared[i]), float(distance[i])) for i in close]

    def scatter(self, turn: int, other: int, distance: float) -> float:
        """Give a pair's `chance_of_crowding`, or 0 if it is too distant or shares too little of the genome."""
        if distance > MATCH:
            return 0.0
        own, theirs = self.calls_of(turn), self.calls_of(other)
        shared = (own != MISSING) & (theirs != MISSING)
        if _sections_with(shared) < LEAST_COVERED * _sections_with(
            theirs != MISSING
        ):  # relatives agree in a region too
            return 0.0
        differs = (own != theirs)[shared]
        if (chance := chance_of_crowding(differs)) < IN_STRETCHES:
            return chance
        # In sequenced samples one bad read spoils all of its markers, so a mere suspicion must not rest on those.
        at = np.flatnonzero(differs)
        bp = self.position[shared][at].astype(np.int64)
        on_one_read = (np.abs(np.diff(bp)) <= READ_LENGTH) & (bp[1:] > 0)
        return max(chance, chance_of_crowding(np.delete(differs, at[1:][on_one_read])))

    def _candidates(self, turn: int) -> NDArray[np.intp]:
        """Find the originals that agree with a whole probe. Of many, keep those that agree with most probes."""
        words = turn // 64 + 1
        if self.n_originals <= MOST_CANDIDATES:
            return _members(self.originals[:words])
        own = self.calls_of(turn)
        markers, call_rate = self.markers, 1.0
        if not self.is_complete:
            markers = np.flatnonzero(own != MISSING)
            call_rate = max(self.originals_called[markers].mean(), 1) / self.n_originals
        length = min(int(PROBE_DIFFERENCES / (self.usual * call_rate)), LONGEST_PROBE)
        probes = markers[self.rng.integers(len(markers), size=(length, PROBES))]
        agrees = np.bitwise_and.reduce(self.fits[own[probes], probes, :words]) & self.originals[:words]
        found = _members(np.bitwise_or.reduce(agrees))
        if len(found) <= MOST_CANDIDATES:
            return found
        agrees &= np.bitwise_or.reduce(self.known[probes, :words])  # one on another chip agrees for lack of calls
        byte, shift = found // 8, (7 - found % 8).astype(np.uint8)
        votes = ((agrees.view(np.uint8)[:, byte] >> shift) & 1).sum(axis=0, dtype=int)
        return found[np.argsort(-votes, kind="stable")[:MOST_CANDIDATES]]


def _sections_with(flags: NDArray[np.bool_]) -> int:
    """Count those of SECTIONS equal runs of markers that have a flag."""
    return int(np.logical_or.reduceat(flags, np.arange(SECTIONS) * len(flags) // SECTIONS).sum())


def _members(bits: NDArray[np.uint64]) -> NDArray[np.intp]:
    """Give the indices of the bits that are set."""
    return np.flatnonzero(np.unpackbits(bits.view(np.uint8)).view(bool))
