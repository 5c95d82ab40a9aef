"""Finding each sample's chip from its pattern of calls. docs/reference/chips.md gives the rules.

Samples of one chip lack the same markers, whereas no-calls fall on other markers in each sample.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .call_patterns import Called, Group, Patterns, read_patterns, row_blocks
from .messages import counted

MOST_CHIPS = 16
DIFFERENT = 0.15  # the share of their markers in which two chips differ, at least
LONGEST_STRETCH = 0.35  # up to this share, one stretch of markers is no difference: it may be Y
ALIKE = 0.75  # of two samples' markers, the share that both have; 10% of no-calls leave 0.82
FILLS = 0.7  # the share of a chip's markers that a sample needs to found it
STRAY = 0.05  # the share of such a sample's calls that may lie off the chip
FEW = 5  # samples
SPARSE = 0.6  # so few samples are on a chip of their own only with less than this share of a denser one's markers
_NEIGHBOURS = 4  # by number of calls, among which a sample's like is sought
_MOST_TRIES = 64
_MOST_NAMED = 3


@dataclass(frozen=True, eq=False)
class Chips:
    """The chips of some samples, the densest first."""

    names: tuple[str, ...]
    of_sample: NDArray[np.int32]  # (samples,) into `names`
    typed: NDArray[np.bool_]  # (markers, chips) the chip has the marker; every marker is on some chip

    @property
    def n_samples(self) -> NDArray[np.intp]:
        """The samples on each chip."""
        return np.bincount(self.of_sample, minlength=len(self.names))

    @property
    def n_markers(self) -> NDArray[np.intp]:
        """The markers on each chip."""
        return np.count_nonzero(self.typed, axis=0)

    def describe(self) -> str:
        """List the chips with their sizes, as in `12 samples on HD (800 markers), 1 sample on 80 markers`."""
        return ", ".join(
            f"{counted(int(samples), 'sample')} on {name if _by_size(size) in name else f'{name} ({_by_size(size)})'}"
            for name, samples, size in zip(self.names, self.n_samples, self.n_markers, strict=True)
        )


def one_chip(n_markers: int, n_samples: int, declared: Sequence[str] | None = None) -> Chips:
    """Put all samples on one chip that has every marker."""
    name = _joined(declared) if declared is not None else ""
    return Chips((name or _by_size(n_markers),), np.zeros(n_samples, np.int32), np.ones((n_markers, 1), bool))


def find_chips(called: Called, n_markers: int, declared: Sequence[str] | NDArray | None = None) -> Chips:
    """Find each sample's chip. `called(rows)` tells which (rows, samples) calls are known, for sorted rows.

    `declared` has each sample's chip or file as its source names it. One name may hold several chips, and two the same.

    >>> known = np.ones((100, 5), bool)
    >>> known[np.arange(100) % 4 > 0, :2] = False
    >>> chips = find_chips(lambda rows: known[rows], 100)
    >>> chips.names, chips.of_sample.tolist()
    (('100 markers', '25 markers'), [1, 1, 0, 0, 0])
    """
    patterns = read_patterns(called, n_markers)
    n_samples = len(patterns.calls)
    labels = [""] * n_samples if declared is None else [str(name) for name in declared]
    source = np.unique(labels, return_inverse=True)[1]
    groups = _groups(patterns, source)
    if len(groups) < 2:
        return one_chip(n_markers, n_samples, labels)

    typed = _typed(called, n_markers, groups)
    order = np.lexsort(([group.samples[0] for group in groups], -typed.sum(axis=0)))
    groups, typed = [groups[chip] for chip in order], typed[:, order]
    of_sample = np.full(n_samples, -1, np.int32)
    for chip, group in enumerate(groups):
        of_sample[group.samples] = chip
    sources = [[labels[sample] for sample in group.samples] for group in groups]
    empty = np.flatnonzero(of_sample < 0)
    of_sample[empty] = _covering(patterns, groups, empty, source)[0]
    return Chips(_names(sources, typed.sum(axis=0).tolist()), of_sample, typed)


def _groups(patterns: Patterns, source: NDArray[np.intp]) -> list[Group]:
    """Put all samples in groups, but for those with next to no calls. `source` numbers their declared names."""
    usable = np.flatnonzero(~patterns.next_to_none)
    groups = _without_chance(patterns, list(_founded(patterns, usable)), usable, source)
    groups = _merged(patterns, [*groups, *_pooled(patterns, _left(usable, groups), source)])
    groups = sorted(groups, key=lambda group: -len(group.samples))[: MOST_CHIPS - 1]

    left = _left(usable, groups)
    if groups:
        chip, covered = _covering(patterns, groups, left, source)
        joining = [left[covered & (chip == number)] for number in range(len(groups))]
        groups = [Group(np.union1d(own.samples, new), own.markers) for own, new in zip(groups, joining, strict=True)]
        left = left[~covered]
    if len(left):
        groups = _merged(patterns, [*groups, patterns.group(left)])

    loners = [sample for group in groups for sample in _loners(patterns, group)][: MOST_CHIPS - len(groups)]
    kept = [Group(np.setdiff1d(group.samples, loners), group.markers) for group in groups]
    return [*kept, *(patterns.group(np.array([sample])) for sample in loners)]


def _left(samples: NDArray[np.intp], groups: Sequence[Group]) -> NDArray[np.intp]:
    """List the samples that are in none of the groups."""
    return np.setdiff1d(samples, np.concatenate([samples[:0], *(group.samples for group in groups)]))


def _founded(patterns: Patterns, samples: NDArray[np.intp]) -> Iterator[Group]:
    """Grow groups from pairs of samples with like calls. The sparsest go first, or a denser chip would take them in."""
    free = np.zeros(len(patterns.calls), bool)
    free[samples] = True
    tries = 0
    while tries < _MOST_TRIES and len(pairs := _like_pairs(patterns, np.flatnonzero(free))):
        for pair in pairs:
            if tries == _MOST_TRIES or not free[pair].all():
                continue
            tries += 1
            group = patterns.group(np.sort(pair))
            for _ in range(2):
                others = np.flatnonzero(free)
                shared = patterns.shared(others, group.markers)
                fits = (shared >= FILLS * group.size) & (shared >= (1 - STRAY) * patterns.calls[others])
                group = patterns.group(np.union1d(group.samples, others[fits]))
            free[group.samples] = False
            if len(group.samples) < FEW or patterns.seen_once(group.samples) <= STRAY * group.size:
                yield group


def _like_pairs(patterns: Patterns, samples: NDArray[np.intp]) -> NDArray[np.intp]:
    """Pair each sample with the most alike of those that have a few more calls, if one is. The sparsest come first."""
    samples = samples[np.argsort(patterns.calls[samples], kind="stable")]
    likeness = np.zeros((_NEIGHBOURS, len(samples)))
    for step in range(1, min(_NEIGHBOURS + 1, len(samples))):
        likeness[step - 1, :-step] = patterns.likeness(samples[:-step], samples[step:])
    paired = np.flatnonzero(likeness.max(axis=0) >= ALIKE)
    return np.column_stack([samples[paired], samples[paired + 1 + likeness.argmax(axis=0)[paired]]])


def _without_chance(
    patterns: Patterns, groups: list[Group], usable: NDArray[np.intp], source: NDArray[np.intp]
) -> list[Group]:
    """Drop the small groups that are alike by chance, as bad samples are that fail at the same weak markers.

    Those have most markers of a larger group, or are lost in a crowd of samples with gaps or of other such groups.
    """
    if len(groups) > MOST_CHIPS:
        groups = [group for group in groups if 50 * len(group.samples) >= len(usable)]
    of_crowd = patterns.calls[_left(usable, [group for group in groups if len(group.samples) >= FEW])]

    def is_sound(group: Group) -> bool:
        if len(group.samples) >= FEW or _is_whole_source(group.samples, source):
            return True
        larger = [other for other in groups if len(other.samples) > len(group.samples) and other.size > group.size]
        is_exact = patterns.seen_once(group.samples) <= 0.01 * group.size
        if not is_exact and any(SPARSE * other.size < group.size and _covers(other, group) for other in larger):
            return False
        if len(of_crowd) >= max(4 * FEW, len(usable) / 2) and group.size < of_crowd.max():
            return False
        similar = np.count_nonzero((of_crowd > group.size / 2) & (of_crowd < group.size * 2)) - len(group.samples)
        return bool(similar < max(FEW, len(usable) / 50))

    return list(filter(is_sound, groups))


def _covers(one: Group, other: Group) -> bool:
    return int(np.bitwise_count(other.markers & ~one.markers).sum()) <= STRAY * other.size


def _is_whole_source(samples: NDArray[np.intp], source: NDArray[np.intp]) -> bool:
    """Tell whether these samples, and no others, were declared together."""
    return np.array_equal(samples, np.flatnonzero(source == source[samples[0]]))


def _pooled(patterns: Patterns, samples: NDArray[np.intp], source: NDArray[np.intp]) -> Iterator[Group]:
    """Find the sources whose samples have many gaps, and yet keep to a set of markers. A lone sample is taken to."""
    for number in np.unique(source[samples]):
        group = patterns.group(samples[source[samples] == number])
        if len(group.samples) == 1:
            if _is_whole_source(group.samples, source):
                yield group
        # Where few markers have one call, more samples would add few (Good 1953).
        elif patterns.seen_once(group.samples) <= 0.1 * min(group.size, patterns.n_rows - group.size):
            yield group


def _merged(patterns: Patterns, groups: Sequence[Group]) -> list[Group]:
    """Join the groups that differ in few markers."""
    kept: list[Group] = []
    for group in sorted(groups, key=lambda group: -group.size):
        differences = [_difference(patterns, group, other) for other in kept]
        if differences and min(differences) < DIFFERENT:
            nearest = int(np.argmin(differences))
            other = kept[nearest]
            kept[nearest] = Group(np.union1d(other.samples, group.samples), other.markers | group.markers)
        else:
            kept.append(group)
    return kept


def _difference(patterns: Patterns, one: Group, other: Group) -> float:
    """Measure the share of two groups' markers that only one has."""
    differs = patterns.flags(one.markers ^ other.markers)[patterns.flags(one.markers | other.markers)]
    longest = np.diff(np.flatnonzero(np.r_[True, ~differs, True])).max() - 1
    return float(differs.sum() - (longest if longest <= LONGEST_STRETCH * len(differs) else 0)) / len(differs)


def _covering(
    patterns: Patterns, groups: Sequence[Group], samples: NDArray[np.intp], source: NDArray[np.intp]
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Choose for each sample the group that covers its calls best, and tell whether it does cover them.

    Of equals, that is one with samples of the same source, and then the sparsest.
    """
    calls = patterns.calls[samples]
    off = np.array([calls - patterns.shared(samples, group.markers) for group in groups]) / np.maximum(calls, 1)
    foreign = np.array([~np.isin(source[samples], source[group.samples]) for group in groups])
    sizes = np.broadcast_to([[group.size] for group in groups], off.shape)
    best = np.lexsort((sizes, foreign, off > off.min(axis=0) + STRAY), axis=0)[0]
    return best, off.min(axis=0) < DIFFERENT


def _loners(patterns: Patterns, group: Group) -> list[int]:
    """Find the samples that are alone on a sparser chip. Nothing but their number of calls tells them from bad ones."""
    share = patterns.calls[group.samples] / group.size
    sparse = np.flatnonzero(share < SPARSE)
    few = len(sparse) <= FEW
    if share.max() < 1 - DIFFERENT or not (few or 10 * len(sparse) < len(share)):
        return []
    ranked = np.sort(share)
    steps = np.r_[np.inf, ranked[1:] / ranked[:-1], np.inf]
    place = np.searchsorted(ranked, share[sparse])
    apart = np.minimum(steps[place], steps[place + 1]) >= (1.5 if few else 3)
    alone = group.samples[sparse[apart | (few & (share[sparse] < 0.25))]]
    return alone[patterns.enough_alone[alone]].tolist()


def _typed(called: Called, n_markers: int, groups: Sequence[Group]) -> NDArray[np.bool_]:
    """Read which markers each group has. One that none has goes to those with any call, or else to the densest."""
    typed = np.empty((n_markers, len(groups)), bool)
    least = [Group.least_calls(len(group.samples)) for group in groups]
    densest = int(np.argmax([group.size for group in groups]))
    for rows in row_blocks(np.arange(n_markers), sum(len(group.samples) for group in groups)):
        known = called(rows)
        calls = np.column_stack([np.count_nonzero(known[:, group.samples], axis=1) for group in groups])
        has = calls >= least
        has |= (calls > 0) & ~has.any(axis=1, keepdims=True)
        has[:, densest] |= ~has.any(axis=1)
        typed[rows] = has
    return typed


def _by_size(n_markers: int) -> str:
    return f"{n_markers} markers"


def _joined(declared: Sequence[str]) -> str:
    """Make one name of the declared names of a chip's samples."""
    names = [name for name in dict.fromkeys(declared) if name]
    return "+".join(names) if len(names) <= _MOST_NAMED else f"{names[0]} and {len(names) - 1} more"


def _names(declared: Sequence[Sequence[str]], sizes: Sequence[int]) -> tuple[str, ...]:
    """Name each chip as its samples were declared, and by its size where that does not tell it from another."""
    given = [_joined(own) for own in declared]
    names, met = [], Counter[str]()
    for name, size in zip(given, sizes, strict=True):
        if not name:
            name = _by_size(size)
        elif given.count(name) > 1:
            name = f"{name} ({_by_size(size)})"
        met[name] += 1
        names.append(name if met[name] == 1 else f"{name} no. {met[name]}")
    return tuple(names)
