"""How deeply a population's samples and markers were read."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..genotypes import Genotypes
from ..messages import counted, some
from ..reads import DEEP, SEQUENCED, count_shallow, depths

DEEPEST = 60  # calls with more reads are tallied with those that have so many
BLANK = 0.03  # of the usual depth; a sample with less is an empty well, or has failed


@dataclass(frozen=True, eq=False)
class Sequencing:
    """The depths at some or all of a population's markers."""

    tally: NDArray[np.int64]  # (samples, DEEPEST + 1) the calls with each number of reads
    of_sample: NDArray[np.float64]  # the mean reads of a call
    of_marker: NDArray[np.float64]
    shallow: float  # the share of the known calls that rest on few reads
    digest: str  # of the reads

    @property
    def is_shallow(self) -> bool:
        """Whether the calls are too often in doubt to be taken for facts."""
        return self.shallow > SEQUENCED

    @property
    def is_blank(self) -> NDArray[np.bool_]:
        """Whether each sample has next to no reads, where others have."""
        return blank_wells(self.of_sample)

    @property
    def depth(self) -> float:
        """The mean reads of a call, in the samples that are not blank."""
        return float(self.of_sample[~self.is_blank].mean())


def blank_wells(reads: NDArray) -> NDArray[np.bool_]:
    """Mark the samples whose number of `reads` is far under the usual one."""
    return reads < BLANK * np.median(reads)


def tally_reads(blocks: Iterable[Genotypes], n_samples: int) -> Sequencing:
    """Go through the `call_AD` of some markers."""
    tally, of_sample, of_marker = np.zeros((n_samples, DEEPEST + 1), np.int64), np.zeros(n_samples), []
    counts, digest = np.zeros(2, np.int64), hashlib.sha256()
    for block in blocks:
        assert block.call_AD is not None
        depth = depths(block.call_AD).clip(0)
        cells = depth.clip(max=DEEPEST) + (DEEPEST + 1) * np.arange(n_samples)
        tally += np.bincount(cells.ravel(), minlength=tally.size).reshape(tally.shape)
        of_sample += depth.sum(axis=0)
        of_marker.append(depth.mean(axis=1))
        counts += count_shallow(block)
        digest.update(block.call_AD.astype("<i2").tobytes())
    of_marker = np.concatenate(of_marker)
    return Sequencing(tally, of_sample / len(of_marker), of_marker, counts[0] / max(counts[1], 1), digest.hexdigest())


def describe(sequencing: Sequencing) -> Iterator[str]:
    """Sum the depths up."""

    def spread(values: NDArray[np.float64]) -> str:
        return " to ".join(f"{value:.3g}" for value in np.quantile(values, [0.05, 0.95]).round(2))

    if sequencing.of_sample.any():
        yield (
            f"Depth: {sequencing.depth:.3g} reads a call; {spread(sequencing.of_sample[~sequencing.is_blank])} by "
            f"sample and {spread(sequencing.of_marker)} by marker, for nine in ten of either."
        )
    if sequencing.is_shallow:
        yield f"{sequencing.shallow:.1%} of the calls rest on under {DEEP} reads, so those count and not the calls."


def describe_blanks(sequencing: Sequencing, samples: Sequence[str]) -> Iterator[str]:
    """Name the blank wells."""
    if blank := [samples[sample] for sample in np.flatnonzero(sequencing.is_blank).tolist()]:
        yield f"{counted(len(blank), 'sample')} with next to no reads, as in a blank well: {some(blank)}."
