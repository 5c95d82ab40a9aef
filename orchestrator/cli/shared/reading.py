"""The options that say how to read a genotype file."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

GenotypeFile = Annotated[
    Path, typer.Argument(help="VCF, BCF, PLINK, HapMap, VCF Zarr, a lab's report, a linkage program's file or a table.")
]
MarkerMap = Annotated[Path | None, typer.Option("--map", metavar="FILE", help="Each marker's chromosome and position.")]
GenotypeFiles = Annotated[
    list[Path],
    typer.Argument(
        help="VCF, BCF, PLINK, HapMap, VCF Zarr, a lab's report, a linkage program's file or a table. "
        "Several are merged by sample and marker."
    ),
]
MarkerMaps = Annotated[
    list[Path] | None,
    typer.Option(
        "--map",
        metavar="FILE",
        help="Each marker's chromosome and position. One for all files, or one for each (- for none).",
    ),
]
SampleInfo = Annotated[Path | None, typer.Option(metavar="FILE", help="A table with a row for each sample.")]
Pedigree = Annotated[Path | None, typer.Option(metavar="FILE", help="A table of individuals, sires and dams.")]
GeneticMap = Annotated[Path | None, typer.Option(metavar="FILE", help="Positions in cM; otherwise 1 cM per Mb.")]

HowToRead = Mapping[str, Any]  # values of OPTIONS, by name

# The fields of `Source` that are not files: each with its default and its help.
OPTIONS: dict[str, tuple[bool | None, str]] = {
    "format": (None, "Such as table, rqtl, kasp or alphaimpute (default: told from the file)."),
    "calls": (None, 'What a table\'s spellings mean, in copies of the counted allele: "B=0,H=1,D=2,U=NA".'),
    "coding": (None, "0/1/2, -1/0/1, 1/2/3, 0/0.5/1, 0/2/1 (DArT); 0/1 or 1/2 for homozygous lines; or letters."),
    "missing": (None, "A further mark for a missing call, such as 5."),
    "samples_in": (None, "rows or columns."),
    "sample_column": (None, "The column that names the samples."),
    "call_columns": (None, "The columns that hold calls, by number: 4- or 2-5,8."),
    "whole_calls": (False, "Each cell is a whole call, although names come in pairs such as L1_1 and L1_2."),
    "map_unit": (None, "bp, Mb, cM or rank, for positions whose heading does not say."),
    "contigs": (None, "loci pools the markers of short contigs, as RAD data need; chromosomes keeps them apart."),
    "keep_filtered": (False, "Use the sites that failed FILTER."),
    "keep_no_reads": (False, "Take 0/0 calls that have no reads for calls."),
    "counted_allele": (
        None,
        "same or opposite: the allele that is counted, against the other file (default: verified).",
    ),
}


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command all of OPTIONS. It gets their values in its keyword parameter `how_to_read`."""

    @wraps(command)
    def with_options(**given: Any) -> None:
        how_to_read = {name: given.pop(name) for name in OPTIONS}
        command(**given, how_to_read=how_to_read)

    own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "how_to_read"]
    parameters = [*own, *map(_parameter, OPTIONS)]
    # Typer builds a command line from both.
    with_options.__signature__ = inspect.Signature(parameters)  # pyright: ignore[reportAttributeAccessIssue]
    with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_options


def _parameter(name: str) -> inspect.Parameter:
    default, text = OPTIONS[name]
    option = typer.Option(f"--{name.replace('_', '-')}", help=text, rich_help_panel="Reading the genotypes")
    annotation = Annotated[str | None, option] if default is None else Annotated[bool, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
