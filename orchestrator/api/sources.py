"""Genotypes as users give them to a function: files, or what they hold in memory, with how to read them."""

import os
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, cast

from numpy.typing import ArrayLike

from ...experiments.contract.parameters import validate
from ...storage.formats.source import Source

if TYPE_CHECKING:
    from pandas import DataFrame

    from ...storage.formats.in_memory import InMemory

File: TypeAlias = str | os.PathLike[str]
# Several files are merged by sample and marker. A dictionary has `genotypes` and how to read them.
AnyGenotypes: TypeAlias = "File | Sequence[File] | InMemory | Mapping[str, Any]"


class Reading(TypedDict, total=False):
    """How to read genotypes. These are a population's keys in a campaign file, and the commands' options."""

    map: "File | Sequence[File] | DataFrame | None"
    sample_info: "File | DataFrame | None"
    pedigree: "File | DataFrame | None"
    genetic_map: "File | DataFrame | None"
    format: str | None
    map_unit: Literal["bp", "Mb", "cM", "rank"] | None
    contigs: Literal["chromosomes", "loci"] | None
    calls: str | None
    coding: str | None
    samples_in: Literal["rows", "columns"] | None
    sample_column: str | None
    call_columns: str | None
    missing: str | None
    whole_calls: bool
    keep_filtered: bool
    keep_no_reads: bool
    counted_allele: Literal["same", "opposite"] | None

    # Beside a bare array: the names of its samples and markers, and the markers' places.
    samples: ArrayLike
    markers: ArrayLike
    chromosome: ArrayLike
    position: ArrayLike
    cm: ArrayLike


def file_source(files: File | Sequence[File], reading: Mapping[str, Any]) -> Source:
    """Check the options that say how to read one or several genotype files."""
    options = {"path": files, **reading}
    return validate(Source, options, spelling=lambda key, value: f"--{key.replace('_', '-')} {value}")


@contextmanager
def as_source(genotypes: AnyGenotypes, reading: Mapping[str, Any], name: str = "genotypes") -> Generator[Source]:
    """Give the source of any genotypes. Those in memory are saved for the time being, under this `name`."""
    if isinstance(genotypes, Mapping):
        reading = {**reading, **cast(Mapping[str, Any], genotypes)}
        genotypes = reading.pop("genotypes", reading.pop("path", []))
    is_file = isinstance(genotypes, str | os.PathLike | Sequence)
    if is_file and not any(hasattr(value, "to_csv") for value in reading.values()):
        yield file_source(cast(File, genotypes), reading)
        return
    from ...storage.formats import in_memory  # brings xarray, which files can do without

    with TemporaryDirectory(prefix="imputesweep-") as scratch:
        reading = in_memory.with_tables_saved(reading, Path(scratch))
        if not is_file:
            genotypes, reading = in_memory.save_genotypes(cast("InMemory", genotypes), reading, Path(scratch), name)
        yield file_source(cast(File, genotypes), reading)
