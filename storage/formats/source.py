"""What a reader is given, and what it returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
import pydantic
from numpy.typing import NDArray

from ..genotypes import Genotypes, allele_table, text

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


def new_block(
    names: Sequence[str],
    chromosomes: Sequence[str],
    position: NDArray[np.int64],
    alleles: Sequence[Sequence[str]],
    genotype: NDArray[np.signedinteger],
    phased: NDArray[np.bool_] | None = None,
    **optional: NDArray | None,
) -> Genotypes:
    """Gather consecutive markers as a file has them: in its order, with all of their alleles.

    An unknown name or chromosome is "", and an unknown position 0. `phased` is None for a format that has no phase.
    `optional` are further arrays of `Genotypes`. The samples get their names from `read_source`.
    """
    # Past the first two, an allele with no name would pass for padding.
    named = [own if len(own) <= 2 else (*own[:2], *(allele or "<*>" for allele in own[2:])) for own in alleles]
    return Genotypes(
        variant_chromosome=text(chromosomes),
        variant_position=position.astype(np.int64, copy=False),
        variant_cm=position / 1e6,
        variant_id=text(names),
        variant_allele=allele_table(named),
        sample_id=text([""] * genotype.shape[1]),
        call_genotype=genotype,
        call_genotype_phased=np.zeros(genotype.shape[:2], bool) if phased is None else phased,
        **optional,
    )


def failed_filter(markers: Genotypes) -> NDArray[np.bool_]:
    """Tell for each marker whether it failed a filter."""
    if markers.variant_filters is None:
        return np.zeros(markers.n_variants, bool)
    return np.fromiter(map(_is_failure, markers.variant_filters), bool)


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
    blocks: Iterator[Genotypes]
    sample_info: Mapping[str, Sequence[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # choices that the reader made
    warnings: list[str] = field(default_factory=list)
    header_lines: list[str] = field(default_factory=list)  # a VCF's, where its fields are kept; it grows as `notes` do


def block_size(samples: int) -> int:
    """Return how many markers of so many samples to hold at once."""
    return max(1, min(BLOCK_CALLS // max(samples, 1), 10_000))


def spans(markers: int, samples: int) -> Iterator[slice]:
    """Cut so many markers into blocks."""
    step = block_size(samples)
    return (slice(start, min(start + step, markers)) for start in range(0, markers, step))


def option(name: str) -> str:
    """Name a field of `Source` for users of both the command line and campaign files."""
    return f"--{name.replace('_', '-')} (`{name}` in a campaign file)"
