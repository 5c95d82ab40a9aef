"""What a reader is given, and what it returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
import pydantic
from numpy.typing import NDArray

ABSENT = -2  # the second allele of a haploid call, as in VCF Zarr
BLOCK_CALLS = 2_000_000

Places = tuple[Sequence[str], NDArray[np.int64]]  # the markers' chromosomes and positions


class Source(pydantic.BaseModel):
    """A genotype file, the files that go with it, and how to read it. docs/reference/formats.md has the options."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    path: Path
    map: Path | None = None
    sample_info: Path | None = None
    genetic_map: Path | None = None
    format: str | None = None
    map_unit: Literal["bp", "Mb", "cM", "rank"] | None = None
    contigs: Literal["chromosomes", "loci"] | None = None
    calls: str | None = None
    coding: Literal["0/1/2", "-1/0/1", "0/1", "1/2", "1/2/3", "0/0.5/1", "0/2/1", "letters"] | None = None
    samples_in: Literal["rows", "columns"] | None = None
    sample_column: str | None = None
    call_columns: str | None = None
    missing: str | None = None
    whole_calls: bool = False
    keep_filtered: bool = False
    keep_no_reads: bool = False


@dataclass(frozen=True)
class Block:
    """Consecutive markers as the file has them: in its order, with all of their alleles."""

    marker_id: Sequence[str]  # "" where the file gives none
    chromosome: Sequence[str]  # "" where unknown
    position: NDArray[np.int64]  # base pairs; 0 where unknown
    alleles: Sequence[tuple[str, ...]]  # the reference allele first; "" for one that has no name
    genotype: NDArray[np.signedinteger]  # (markers, samples, 2) indices into `alleles`, MISSING or ABSENT
    phased: NDArray[np.bool_] | None = None  # (markers, samples); None if the format has no phase
    cm: NDArray[np.float64] | None = None  # only truth stores bring their own
    filters: Sequence[str] | None = None  # VCF's FILTER column, with "" for "."; None if the format has none
    no_reads: NDArray[np.bool_] | None = None  # (markers, samples) calls that no read supports; None if there are none

    def failed(self) -> NDArray[np.bool_]:
        """Tell for each marker whether it failed a filter."""
        if self.filters is None:
            return np.zeros(len(self.marker_id), bool)
        return np.array([_is_failure(text) for text in self.filters], bool)


@lru_cache(maxsize=1024)
def _is_failure(filters: str) -> bool:
    # Minimac writes "PASS;GENOTYPED".
    return bool(filters) and "PASS" not in filters.upper().split(";")


@dataclass(frozen=True)
class Reading:
    """An opened genotype file.

    `blocks` can be gone through once, and may raise InputError on the way.
    `notes` and `warnings` are complete only after that.
    """

    format: str
    samples: Sequence[str]
    blocks: Iterator[Block]
    sample_info: Mapping[str, Sequence[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # choices that the reader made
    warnings: list[str] = field(default_factory=list)


def block_size(samples: int) -> int:
    """How many markers to hold at once."""
    return max(1, min(BLOCK_CALLS // max(samples, 1), 10_000))


def spans(markers: int, samples: int) -> Iterator[slice]:
    step = block_size(samples)
    return (slice(start, min(start + step, markers)) for start in range(0, markers, step))


def option(name: str) -> str:
    """A field of `Source`, named for users of both the command line and campaign files."""
    return f"--{name.replace('_', '-')} (`{name}` in a campaign file)"
