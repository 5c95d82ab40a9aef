"""Choosing a panel that carries the population's haplotypes."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from ...storage.errors import InputError
from ...storage.truths.truth import Truth, read_counts
from ..contract.parameters import Parameters
from ..contract.population import Population
from ..contract.seeds import named_rng
from . import carriers
from .splits import pack, unpack

REVISION = 2  # raise it when the same candidates would give another panel
SURE = 0.85  # chance that a carrier in the panel serves for a haplotype, so that a second one still adds something
CLOSEST = 4  # markers between the starts of stretches
MOST_STRETCHES = 128
FEWEST_STRETCHES = 32  # that are looked at, however many the samples are
MOST_PHASED = 2**17  # samples times stretches


class PanelPick(Parameters):
    """The parameters that say how the samples of a `panel_size` are chosen."""

    panel_pick: Literal["random", "covering"] | None = Field(
        default=None, description="how the panel's samples are chosen: at random, or to cover most haplotypes"
    )
    cover_by: Literal["chip", "pedigree"] | None = Field(
        default=None, description="what a covering panel is chosen from: calls at the chip's markers, or the pedigree"
    )

    @model_validator(mode="after")
    def _covers(self) -> Self:
        if self.cover_by and not self.panel_pick:
            raise ValueError('`cover_by` belongs with panel_pick = "covering"')
        return self


class Covering(NamedTuple):
    """How a scenario chooses its panel."""

    # The digest of the pedigree, or "" for the chip's calls. Settings that read no pedigree depend on it too.
    pedigree: str
    revision: int = REVISION


@dataclass(frozen=True)
class Choice:
    """The samples that a panel is chosen from and for, as columns of the truth store."""

    candidates: NDArray[np.intp]  # in an order that settles ties
    peers: NDArray[np.intp]  # samples of the targets' kind, whose haplotypes are to be covered
    given: NDArray[np.intp]  # in the panel already
    size: int  # to be added to those


def design_covering(truth: Truth, pick: PanelPick) -> Covering | None:
    """Check that there is something to choose a panel from. None stands for a random one."""
    if pick.panel_pick != "covering":
        return None
    if pick.cover_by != "pedigree":
        return Covering("")
    if truth.pedigree is None:
        raise InputError('cover_by = "pedigree" needs related samples; give the population a `pedigree`')
    return Covering(truth.pedigree.digest)


def covering_samples(
    population: Population, covering: Covering, chip: NDArray[np.bool_], choice: Choice
) -> NDArray[np.intp]:
    """Choose candidates, the most useful first. Of the calls, only the choice's own at the `chip`'s markers count.

    A process keeps its latest panels, since all settings and preparations of a replicate need the same one.
    """
    markers = b"" if covering.pedigree else pack(chip)
    sets = (own.astype(np.intp).tobytes() for own in (choice.candidates, choice.peers, choice.given))
    return _cover(population.truth, population.chromosomes, markers, choice.size, *sets)


@lru_cache(maxsize=256)
def _cover(truth: Truth, chromosomes: tuple[str, ...], chip: bytes, size: int, *sets: bytes) -> NDArray[np.intp]:
    candidates, peers, given = (np.frombuffer(own, np.intp) for own in sets)
    if len(peers) < size:  # too few to show what is common
        peers = np.union1d(peers, candidates)
    samples = np.unique(np.concatenate([candidates, peers, given]))
    if chip:
        stretches = _phased(Population(truth, chromosomes), unpack(chip), samples)
    else:
        assert truth.pedigree is not None
        stretches = carriers.from_pedigree(truth.pedigree, samples, named_rng("gene dropping"))
    candidates, peers, given = (np.searchsorted(samples, own) for own in (candidates, peers, given))
    return samples[most_covering(stretches, len(samples), Choice(candidates, peers, given, size))]


def _phased(population: Population, chip: NDArray[np.bool_], samples: NDArray[np.intp]) -> Iterator[carriers.Carriers]:
    """Yield the carriers in overlapping stretches of the chip's markers, or in an even sample of those."""
    stretches, longest = [], max(carriers.LENGTHS)
    for span in population.spans().values():
        rows = span.start + np.flatnonzero(chip[span])
        # They run over both ends, so that the markers there are in as many as any other.
        stops = range(CLOSEST, len(rows) + longest, CLOSEST) if len(rows) else ()
        stretches += [rows[max(stop - longest, 0) : stop] for stop in stops]
    n = min(len(stretches), int(np.clip(MOST_PHASED // len(samples), FEWEST_STRETCHES, MOST_STRETCHES)))
    stretches = [stretches[number * len(stretches) // n] for number in range(n)]
    rows = np.unique(np.concatenate(stretches))
    calls = read_counts(population.truth, rows)[:, samples]
    for number, own in enumerate(stretches):
        places = np.searchsorted(rows, own)
        yield from carriers.from_calls(calls[places[::-1] if number % 2 else places])  # either way errs differently


def most_covering(stretches: Iterable[carriers.Carriers], n_samples: int, choice: Choice) -> list[int]:
    """Take, one by one, the candidate that has most of the peers' haplotypes which the panel still lacks."""
    from scipy import sparse  # slow to import

    blocks, weights = [], []
    for one in stretches:
        places = one.sample.astype(np.int32), one.haplotype.astype(np.int32)
        blocks.append(sparse.csr_array((one.copies, places), shape=(n_samples, one.haplotype.max() + 1)))
        weights.append(np.full(one.haplotype.max() + 1, float(one.weight)))
    copies = sparse.csr_array(sparse.hstack(blocks, format="csr"))
    del blocks
    lacking = np.concatenate(weights)  # each haplotype's weight, times the chance that the panel does not serve for it
    is_peer = np.isin(np.arange(n_samples), choice.peers)
    of_peers = np.asarray(is_peer.astype(np.float64) @ copies)

    def carried_by(sample: int) -> tuple[NDArray[np.integer], NDArray[np.float64]]:
        own = slice(copies.indptr[sample], copies.indptr[sample + 1])
        return copies.indices[own], np.asarray(copies.data[own], np.float64)

    def gain_of(sample: int) -> float:
        haplotypes, own = carried_by(sample)
        of_others = of_peers[haplotypes] - own * is_peer[sample]  # that it has them itself says nothing of the targets
        return float((lacking[haplotypes] * of_others * np.minimum(own, 1)).sum())

    def take(sample: int) -> None:
        haplotypes, own = carried_by(sample)
        lacking[haplotypes] *= 1 - SURE * np.minimum(own, 1)

    for sample in choice.given.tolist():
        take(sample)
    # Gains only fall, so a candidate whose new gain beats the others' old ones is the best.
    queue = [(-np.inf, place, sample) for place, sample in enumerate(choice.candidates.tolist())]
    chosen: list[int] = []
    while len(chosen) < choice.size:
        _, place, sample = heapq.heappop(queue)
        entry = -gain_of(sample), place, sample
        if queue and queue[0] < entry:
            heapq.heappush(queue, entry)
        else:
            take(sample)
            chosen.append(sample)
    return chosen
