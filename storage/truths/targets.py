"""The genotypes that `apply` fills: their markers in memory, and their calls in a file that workers read."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.dtypes import StringDType
from numpy.typing import NDArray

from ..errors import InputError
from ..formats.reading import read_source
from ..formats.source import Block, Source
from ..genotypes import UNPLACED
from .truth import Truth, read_chromosome


@dataclass(frozen=True)
class Markers:
    """All the markers of a file or a truth store, in its order."""

    name: NDArray  # text; "" where the file gives none
    chromosome: NDArray  # text
    position: NDArray[np.int64]
    alleles: Sequence[tuple[str, ...]]  # at least two; "" for one that has no name
    copies: NDArray[np.int64]  # of the second allele
    called: NDArray[np.int64]  # alleles
    filters: NDArray  # text: VCF's FILTER, with "" for "."
    failed: NDArray[np.bool_]  # is not to be used, for having failed a filter

    @property
    def placed(self) -> NDArray[np.bool_]:
        return (self.position > 0) & (self.chromosome != "") & (self.chromosome != UNPLACED)


@dataclass(frozen=True)
class Calls:
    """Every call as it was read, with any number of alleles. The lowest bit of its first allele is its phase."""

    path: Path
    samples: Sequence[str]

    def read(self, rows: NDArray[np.intp]) -> tuple[NDArray[np.int16], NDArray[np.bool_]]:
        """The (markers, samples, 2) genotypes of these rows, and whether each call is phased."""
        words = np.memmap(self.path, np.int16, "r").reshape(-1, len(self.samples), 2)[rows]
        return words >> 1, words[..., 0] & 1 > 0


@dataclass(frozen=True)
class Targets:
    markers: Markers
    calls: Calls
    missing: float  # share of all calls
    notes: tuple[str, ...]  # the reader's
    warnings: tuple[str, ...]


def read_targets(source: Source, calls_path: Path) -> Targets:
    reading = read_source(source)
    described, missing = [], 0
    with calls_path.open("wb") as file:
        for block in reading.blocks:
            words = block.genotype.astype(np.int16) << 1
            if block.phased is not None:
                words[..., 0] |= block.phased
            file.write(words.tobytes())
            described.append(_describe(block, keep_filtered=source.keep_filtered))
            missing += int(np.count_nonzero(block.genotype[..., 0] < 0))
    if not described:
        raise InputError(f"{source.path}: holds no markers")
    markers = _joined(described)
    return Targets(
        markers,
        Calls(calls_path, tuple(reading.samples)),
        missing / (len(markers.name) * len(reading.samples)),
        tuple(reading.notes),
        tuple(reading.warnings),
    )


def truth_markers(truth: Truth) -> Markers:
    chromosomes = (read_chromosome(truth, name) for name in truth.chromosomes)
    blocks = (
        Block(c.marker_id.tolist(), [c.name] * len(c.position), c.position, c.alleles.tolist(), c.genotype)
        for c in chromosomes
    )
    return _joined(list(map(_describe, blocks)))


def _describe(block: Block, *, keep_filtered: bool = False) -> Markers:
    met: dict[tuple[str, ...], tuple[str, ...]] = {}  # millions of markers share a dozen pairs
    padded = ((*alleles, "", "")[: max(2, len(alleles))] for alleles in block.alleles)
    return Markers(
        name=np.array(block.marker_id, StringDType()),
        chromosome=np.array(block.chromosome, StringDType()),
        position=block.position.astype(np.int64),
        alleles=[met.setdefault(alleles, alleles) for alleles in padded],
        copies=np.count_nonzero(block.genotype == 1, axis=(1, 2)),
        called=np.count_nonzero(block.genotype >= 0, axis=(1, 2)),
        filters=np.array(block.filters or [""] * len(block.marker_id), StringDType()),
        failed=block.failed() & (not keep_filtered),
    )


def _joined(parts: list[Markers]) -> Markers:
    arrays = ("name", "chromosome", "position", "copies", "called", "filters", "failed")
    return Markers(
        alleles=[alleles for part in parts for alleles in part.alleles],
        **{name: np.concatenate([getattr(part, name) for part in parts]) for name in arrays},
    )
