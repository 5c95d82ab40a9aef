"""Reading some markers of a chromosome that is too large to hold."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ..genotypes import Genotypes, text
from ..pedigrees.pedigree import with_pedigree
from ..sexes.karyotypes import with_ploidy
from .truth import Truth, read_array, read_tiles

_PAIRS = {"call_genotype": np.int8, "call_AD": np.int16}  # the arrays with two values for each call


def read_rows(
    truth: Truth, name: str, rows: NDArray[np.intp], frame: NDArray[np.intp] | None = None, *, with_reads: bool = False
) -> Genotypes:
    """Read these markers of a chromosome, in any order, as `read_chromosome` would give them. Its first is row 0.

    The markers come without their names and alleles, which take long to read.

    `frame` lists in order those of them that the next read will want too. They are kept, since a few scattered markers
    take as long to read as all that lie between them.
    """
    start = truth.chromosomes[name].start
    genotype = _read_calls(truth, "call_genotype", start + rows, None if frame is None else start + frame)
    if truth.phased:  # of a homozygote, it makes no difference
        phased = np.broadcast_to(True, genotype.shape[:2])
    else:
        phased = _read_calls(truth, "call_genotype_phased", start + rows, None if frame is None else start + frame)
    position, cm = _places(truth, name)
    read = Genotypes(
        variant_chromosome=np.broadcast_to(text([name]), len(rows)),
        variant_position=position[rows],
        variant_cm=cm[rows],
        variant_id=np.broadcast_to(text([""]), len(rows)),
        variant_allele=np.broadcast_to(text([""]), (len(rows), 2)),
        sample_id=text(truth.samples),
        call_genotype=genotype,
        call_genotype_phased=phased,
        call_AD=_read_calls(truth, "call_AD", start + rows, None) if with_reads else None,
        variant_row=start + rows,
    )
    read = with_pedigree(read, truth.pedigree)
    return with_ploidy(read.as_diploid() if truth.haploid else read, truth.karyotypes.ploidy(name, rows))


@lru_cache(maxsize=1)
def _places(truth: Truth, name: str) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    rows = truth.chromosomes[name]
    return read_array(truth, "variant_position", rows).astype(np.int64), read_array(truth, "variant_cm", rows)


@lru_cache(maxsize=1)
def _kept_of(truth: Truth, frame: bytes) -> dict[str, NDArray]:
    """Give the place for a frame's arrays. Only the latest frame has one."""
    return {}


def _read_calls(truth: Truth, array: str, rows: NDArray[np.intp], frame: NDArray[np.intp] | None) -> NDArray:
    shape = len(rows), len(truth.samples)
    calls = np.empty((*shape, 2), _PAIRS[array]) if array in _PAIRS else np.empty(shape, bool)
    unread = np.argsort(rows, kind="stable")
    if frame is not None:
        in_frame = np.isin(rows[unread], frame)
        if array not in (kept := _kept_of(truth, frame.tobytes())):
            kept[array] = _read_calls(truth, array, frame, None)
        calls[unread[in_frame]] = kept[array]
        unread = unread[~in_frame]
    for places, samples, values in read_tiles(truth, array, rows[unread]):
        calls[unread[places], samples] = values
    return calls
