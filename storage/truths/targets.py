"""The genotypes that `apply` fills: their markers in memory, and their calls in a file that workers read."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..dimensions import join
from ..errors import InputError
from ..formats.reading import read_source
from ..formats.source import Source
from ..genotypes import MISSING, Genotypes, text
from ..messages import counted, log_all
from .truth import Truth


@dataclass(frozen=True)
class Targets:
    """The targets' calls on disk, as they were read: with any number of alleles, and haploid or half missing."""

    path: Path  # int16 (markers, samples, 2): each allele shifted left by a bit, which in the first holds the phase
    samples: tuple[str, ...]
    missing: float  # share of all calls

    def read(self, markers: Genotypes, rows: NDArray[np.intp]) -> Genotypes:
        """Give `markers` the calls in these rows of the targets' file. Where a row is -1, all calls are missing."""
        given = rows >= 0
        words = np.memmap(self.path, np.int16, "r").reshape(-1, len(self.samples), 2)[rows[given]]
        genotype = np.full((len(rows), len(self.samples), 2), MISSING, np.int16)
        phased = np.zeros(genotype.shape[:2], bool)
        genotype[given], phased[given] = words >> 1, words[..., 0] & 1 > 0
        return markers.with_samples(text(self.samples), genotype, phased)


def read_targets(source: Source, calls_path: Path) -> tuple[Targets, Genotypes]:
    """Copy the calls of a file to `calls_path`, and tell the user what was read. Also returns the file's markers."""
    reading = read_source(source)
    described, missing = [], 0
    with calls_path.open("wb") as file:
        for block in reading.blocks:
            words = block.call_genotype.astype(np.int16) << 1
            words[..., 0] |= block.call_genotype_phased
            file.write(words.tobytes())
            described.append(_tallied(block))
            missing += int(np.count_nonzero(block.call_genotype[..., 0] < 0))
    if not described:
        raise InputError(f"{source.path}: holds no markers")
    markers = join(described, "variants")

    size = f"{counted(len(reading.samples), 'sample')} x {counted(markers.n_variants, 'marker')}"
    log_all([f"Read {size} from {source.path}.", *reading.notes], reading.warnings)
    return Targets(calls_path, tuple(reading.samples), missing / (markers.n_variants * len(reading.samples))), markers


def truth_markers(truth: Truth) -> Genotypes:
    """Read all markers of a truth store, with `variant_AC` and `variant_AN` in place of their calls."""
    return join([_tallied(block.as_diploid()) for block in truth.blocks(fields=())], "variants")


def _tallied(block: Genotypes) -> Genotypes:
    return replace(
        block.markers(),
        variant_AC=np.count_nonzero(block.call_genotype == 1, axis=(1, 2)),
        variant_AN=np.count_nonzero(block.call_genotype >= 0, axis=(1, 2)),
    )
