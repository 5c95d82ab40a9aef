"""Drawing a replicate's targets and panel from a split."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...storage.truths.truth import Truth
from ..contract.seeds import Seeds, named_rng
from .splits import MOST_LEFT_OUT, Split, unpack

FEW_GROUPS = 5  # so few all give targets to every replicate


@dataclass(frozen=True)
class Cast:
    """The samples of one imputation, as columns of the truth store. All but the `candidates` are sorted."""

    targets: NDArray[np.intp]
    panel: NDArray[np.intp]
    middle: NDArray[np.intp]
    company: NDArray[np.intp]
    candidates: NDArray[np.intp]  # all that could have been in the panel, in random order
    peers: NDArray[np.intp]  # those that could have been targets, and may help them


def draw(truth: Truth, seeds: Seeds, split: Split) -> Iterator[Cast]:
    """Draw one replicate's samples: once, or once for each set of groups that is left out.

    The targets do not depend on the panel, and smaller panels nest.
    """
    n, turn = len(truth.samples), seeds.replicate % len(split.donors)
    donors = unpack(split.donors[turn])[:n]
    company = unpack(split.company[turn])[:n] if split.company else np.zeros(n, bool)
    # Not the targets' order: its head has just been emptied of their group.
    order = seeds.rng("panel").permutation(truth.distinct)
    order = order[np.argsort(~split.comes_first(order), kind="stable")]
    for targets, barred in _targets(truth, seeds, split):
        others = order[(donors & ~barred)[order]]
        for_panel, middle = np.split(others, [len(others) - split.middle])
        yield Cast(
            targets,
            np.sort(for_panel[: split.panel_size]),
            np.sort(middle),
            np.flatnonzero(company & ~barred),
            candidates=for_panel,
            peers=np.flatnonzero(unpack(split.eligible)[:n] & ~barred),
        )


def _targets(truth: Truth, seeds: Seeds, split: Split) -> Iterator[tuple[NDArray[np.intp], NDArray[np.bool_]]]:
    """Yield sets of targets, each with the samples that must not help them."""
    if split.left_out:
        group = np.frombuffer(split.left_out, "<i4")
        of_donors = group[split.whole_panel()]
        sizes = np.bincount(of_donors[of_donors >= 0]) / len(of_donors)
        for targets in _left_out(seeds, group, np.flatnonzero(unpack(split.eligible)), sizes, split.targets):
            yield targets, np.isin(group, group[targets])
        return
    order = seeds.rng("samples").permutation(truth.distinct)
    order = order[unpack(split.eligible)[order]]
    if split.age:
        order = order[np.argsort(np.frombuffer(split.age, "<i4")[order], kind="stable")]
    targets = np.sort(order[: split.targets])
    yield targets, np.isin(np.arange(len(truth.samples)), targets)


def _left_out(
    seeds: Seeds, group: NDArray[np.int32], eligible: NDArray[np.intp], sizes: NDArray[np.float64], n_targets: int
) -> Iterator[NDArray[np.intp]]:
    """Yield one replicate's targets, in sets whose groups are left out together.

    `group` has each sample's number, and `sizes` each group's share of the samples that a panel could have.
    """
    targets = _share(seeds, group, eligible, n_targets)
    together: list[int] = []
    for number in dict.fromkeys(group[targets].tolist()):
        if together and sizes[together].sum() + sizes[number] > MOST_LEFT_OUT:
            yield np.sort(targets[np.isin(group[targets], together)])
            together = []
        together.append(number)
    yield np.sort(targets[np.isin(group[targets], together)])


def _share(seeds: Seeds, group: NDArray[np.int32], eligible: NDArray[np.intp], size: int) -> NDArray[np.intp]:
    """Take this replicate's targets, such that the mean of the replicates is the groups' pooled error.

    All samples stand in a ring, group by group, which is cut into equal shares; the last runs on into the first. So
    every sample has the same weight, and a cycle of replicates gives each its turn. The shares come in random order,
    which keeps an interval honest wherever a race stops.
    """
    n_shares = -(-len(eligible) // size)
    cycle, turn = divmod(seeds.replicate, n_shares)
    rng = named_rng(seeds.seed, "cycle", cycle)
    ring = rng.permutation(eligible)
    ring = ring[np.argsort(rng.permutation(group.max() + 1)[group[ring]], kind="stable")]
    start, share = rng.integers(len(ring)), rng.permutation(n_shares)[turn]
    if len(np.unique(group[eligible])) <= FEW_GROUPS:
        places = (share + n_shares * np.arange(size)) * len(ring) // (n_shares * size)
    else:
        places = share * size + np.arange(size)
    return ring[(start + places) % len(ring)]
