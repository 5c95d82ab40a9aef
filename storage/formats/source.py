"""What a reader is given, and what it returns."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pydantic
from numpy.typing import NDArray

from ..genotypes import Genotypes, allele_table, text

BLOCK_CALLS = 2_000_000

Places = tuple[Sequence[str], NDArray[np.int64]]  # the markers' chromosomes and positions
CountedAllele = Literal["same", "opposite"]

NO_MAP = "-"  # in a list of maps, for a file that needs none
_ENDINGS = re.compile(r"(\.(b?gz|txt|csv|tsv|xls[xm]|hmp|vcf|bcf|bed|ped|pgen|012|dat|zarr|vcz))+$", re.IGNORECASE)


class Source(pydantic.BaseModel):
    """A genotype file, the files that go with it, and how to read it. docs/reference/formats.md has the options.

    `path` may be given as a list of files to merge, and `map` then as one for all or a list of one for each.

    >>> source = Source.model_validate({"path": ["dense.vcf.gz", "chip.csv"], "map": ["-", "chip.map"]})
    >>> source.name, source.stems, [part.map and part.map.name for part in source.parts]
    ('dense.vcf.gz and chip.csv', ['dense', 'chip'], [None, 'chip.map'])
    """

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    path: Path
    map: Path | None = None
    sample_info: Path | None = None
    pedigree: Path | None = None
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
    counted_allele: CountedAllele | None = None
    # Of a list, `path` and `map` hold the first file and its map, and this the others. Users do not name it.
    further: tuple[tuple[Path, Path | None], ...] = ()

    @pydantic.model_validator(mode="before")
    @classmethod
    def _take_lists(cls, values: Any, info: pydantic.ValidationInfo) -> Any:
        if not isinstance(values, dict) or not any(
            isinstance(values.get(key), list | tuple) for key in ("path", "map")
        ):
            return values
        folder = (info.context or {}).get("folder", Path())
        paths, maps = (_listed(key, values.get(key), folder) for key in ("path", "map"))
        if not paths:
            raise ValueError("path lists no file")
        if len(maps) not in (0, 1, len(paths)):
            raise ValueError(
                f"the maps number {len(maps)} and the genotype files {len(paths)}; "
                f"give one map for all, or one for each with {NO_MAP} for a file that needs none"
            )
        maps = maps if len(maps) == len(paths) else (maps or [None]) * len(paths)
        return values | {"path": paths[0], "map": maps[0], "further": list(zip(paths[1:], maps[1:], strict=True))}

    @property
    def parts(self) -> list[Self]:
        """A source for each genotype file."""
        files = [(self.path, self.map), *self.further]
        return [self.model_copy(update={"path": path, "map": own, "further": ()}) for path, own in files]

    @property
    def paths(self) -> list[Path]:
        """The genotype files."""
        return [self.path, *(path for path, _ in self.further)]

    @property
    def name(self) -> str:
        """What a message calls the genotypes."""
        first, *others = map(str, self.paths)
        return f"{first} and {len(others)} more files" if len(others) > 1 else " and ".join([first, *others])

    @property
    def stems(self) -> list[str]:
        """Each file's name without its endings, and with a number where several would be the same."""
        stems = [_ENDINGS.sub("", path.absolute().name) for path in self.paths]
        return [stem if stems.count(stem) == 1 else f"{stem} ({number})" for number, stem in enumerate(stems, 1)]

    @property
    def against_population(self) -> CountedAllele | None:
        """The user's word on the coding of these as targets. Of several files, "opposite" is spent on merging them."""
        return None if self.further and self.counted_allele == "opposite" else self.counted_allele

    def as_given(self) -> dict[str, Any]:
        """Return the options that are set, as a campaign file has them: with lists, if there are several files."""
        given = self.model_dump(exclude_defaults=True, exclude={"further"})
        if self.further:
            given["path"] = self.paths
            if len(set(maps := [part.map for part in self.parts])) > 1:
                given["map"] = [own or NO_MAP for own in maps]
        return given


SOURCE_KEYS = tuple(key for key in Source.model_fields if key != "further")  # those that users write


def _listed(key: str, given: Any, folder: Path) -> list[Path | None]:
    """Read one file or a list of them. Those that are given as text start from `folder`."""
    files: list[Any] = list(given) if isinstance(given, list | tuple) else [] if given is None else [given]
    if not all(isinstance(file, str | Path) for file in files):
        raise ValueError(f"{key} should be a file's name, or a list of such names")
    # pathlib's expanduser raises where ~NAME is no user.
    paths = [folder / os.path.expanduser(file) if isinstance(file, str) else file for file in files]  # noqa: PTH111
    return [None if key == "map" and str(file) == NO_MAP else path for file, path in zip(files, paths, strict=True)]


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
