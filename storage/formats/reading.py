"""The table of formats, and opening a file of any of them."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..errors import InputError, suggest
from ..genotypes import Genotypes, text
from ..messages import counted, quoted, some
from ..metadata.maps import MarkerMap
from ..metadata.sample_info import read_sample_info
from ..pedigrees.reading import with_pedigree_file
from ..tables.headers import marker_key, name_key
from ..tables.text import suffix
from . import dart, finalreport, hapmap, headerless, kasp, pgen, plink, rqtl, vcf, vcf_zarr
from .call_tables import dialects, matrix
from .depths import without_unsupported_calls
from .opened import Opened
from .samples import with_sample_table
from .source import Reading, Source, option


@dataclass(frozen=True)
class Reader:
    """How to read one kind of file, and how to know it: by its suffix, or else by its content."""

    read: Callable[[Opened], Reading]
    recognises: Callable[[Opened], bool] = lambda file: False
    suffixes: tuple[str, ...] = ()
    companions: Callable[[Source], dict[str, Path]] = lambda source: {}  # further files that it needs, by role
    takes: tuple[str, ...] = ()  # which of TABLE_OPTIONS


SPELLING_OPTIONS = ("calls", "coding")
TABLE_OPTIONS = (*SPELLING_OPTIONS, "call_columns")

# By the name that --format takes. A file is of the first format that recognises it.
FORMATS = {
    "zarr": Reader(vcf_zarr.read_vcf_zarr),
    "vcf": Reader(vcf.read_vcf, vcf.is_vcf, (".vcf", ".bcf")),
    "bed": Reader(plink.read_bed, suffixes=(".bed",), companions=plink.bed_companions),
    "ped": Reader(plink.read_ped, suffixes=(".ped",), companions=plink.ped_companions),
    "pgen": Reader(pgen.read_pgen, suffixes=(".pgen",), companions=pgen.companions),
    "012": Reader(headerless.read_012, suffixes=(".012",), companions=headerless.companions_of_012),
    "hapmap": Reader(hapmap.read_hapmap, hapmap.is_hapmap),
    "finalreport": Reader(finalreport.read_finalreport, finalreport.is_finalreport),
    "dart": Reader(dart.read_dart, dart.is_dart),
    "dartag": Reader(dart.read_dartag, dart.is_dartag, takes=SPELLING_OPTIONS),
    "kasp": Reader(kasp.read_kasp, kasp.is_kasp, takes=TABLE_OPTIONS),
    "axiom": Reader(dialects.read_axiom, dialects.is_axiom, takes=TABLE_OPTIONS),
    "flapjack": Reader(dialects.read_flapjack, dialects.is_flapjack, takes=TABLE_OPTIONS),
    "bcftools": Reader(dialects.read_bcftools_query, dialects.is_bcftools_query, takes=TABLE_OPTIONS),
    "fimpute": Reader(headerless.read_digit_strings, headerless.is_digit_strings, takes=SPELLING_OPTIONS),
    "blupf90": Reader(headerless.read_digit_strings, takes=SPELLING_OPTIONS),
    "alphaimpute": Reader(headerless.read_alphaimpute, headerless.is_alphaimpute, takes=SPELLING_OPTIONS),
    "rqtl": Reader(rqtl.read_rqtl, rqtl.is_rqtl, takes=SPELLING_OPTIONS),
    "rqtl2": Reader(dialects.read_rqtl2, takes=TABLE_OPTIONS),
    "table": Reader(matrix.read_plain_table, lambda file: True, takes=TABLE_OPTIONS),
}

INSTEAD = {
    **dict.fromkeys([".bim", ".fam"], "name the .bed file that goes with it"),
    **dict.fromkeys([".pvar", ".psam"], "name the .pgen file that goes with it"),
    **dict.fromkeys([".map", ".indv", ".pos"], "name the genotype file that goes with it"),
    ".bgen": "convert it with `plink2 --export vcf bgz`",
    ".tped": "convert it with `plink --tfile NAME --make-bed`",
    **dict.fromkeys([".xls", ".ods"], "save it as .xlsx"),
    **dict.fromkeys([".rds", ".rdata"], "write it out with R's write.csv"),
    **dict.fromkeys([".zip", ".tar", ".bz2", ".xz", ".zst", ".7z"], "unpack it first"),
}


def source_files(source: Source) -> dict[str, Path]:
    """List every file that an import of `source` reads, by its role."""
    if source.further:
        return {
            f"{role} {number}": path
            for number, part in enumerate(_parts(source), 1)
            for role, path in source_files(part).items()
        }
    name = _evident_format(source)
    if name == "zarr":
        files = vcf_zarr.store_files(source.path)
    else:
        files = {"path": source.path, **FORMATS[name or "table"].companions(source)}
    given = {role: getattr(source, role) for role in ("map", "sample_info", "pedigree", "genetic_map")}
    return files | {role: path for role, path in given.items() if path}


def read_source(source: Source, *, keep_fields: bool = False) -> Reading:
    """Open genotypes of any format, joined to their map, sample table and pedigree. No marker is left out.

    Several files are merged by sample and marker.
    """
    reading = _read_several(source, keep_fields) if source.further else _read_file(source, keep_fields)
    info = {}
    if source.sample_info:
        info, warnings = read_sample_info(source.sample_info, reading.samples)
        reading.warnings.extend(warnings)
    reading = with_sample_table(reading, info)
    return with_pedigree_file(reading, source.pedigree) if source.pedigree else reading


def _parts(source: Source) -> list[Source]:
    """Give each of several files its own source. `format` is for those whose name does not tell theirs."""
    parts = []
    for part in source.parts:
        unstated = part.model_copy(update={"format": None})
        is_evident = suffix(part.path) not in INSTEAD and _evident_format(unstated)
        parts.append(unstated if is_evident else part)
        _evident_format(parts[-1])
        if twin := next((earlier.path for earlier in parts[:-1] if earlier.path.samefile(part.path)), None):
            raise InputError(f"{part.path}: is given twice" + ("" if twin == part.path else f", also as {twin}"))
    return parts


def _read_several(source: Source, keep_fields: bool) -> Reading:
    """Merge the files. An option for tables goes to those that take it; if none does, the first refuses it."""
    from ..alignment.merging import merge  # it stores the files as `apply` does its targets, by way of this module

    parts = _parts(source)
    takes = [FORMATS[_format(Opened(part))].takes for part in parts]
    taken = {given for own in takes for given in own}
    parts = [part.model_copy(update=dict.fromkeys(taken - set(own))) for part, own in zip(parts, takes, strict=True)]
    return merge(source, (with_sample_table(_read_file(part, keep_fields), {}) for part in parts))


def _format(file: Opened) -> str:
    return _evident_format(file.source) or next(name for name, kind in FORMATS.items() if kind.recognises(file))


def _read_file(source: Source, keep_fields: bool) -> Reading:
    file = Opened(source, keep_fields=keep_fields)
    name = _format(file)
    kind = FORMATS[name]
    for given in TABLE_OPTIONS:
        if getattr(source, given) and given not in kind.takes:
            raise InputError(
                f"{source.path}: {option(given)} does not apply to the format {name!r}; "
                f"if this is a plain table, set {option('format')} to table"
            )
    reading = without_unsupported_calls(kind.read(file), keep_filtered=source.keep_filtered)
    if "map" not in kind.companions(source) and file.markers:
        reading.notes.extend(file.markers.notes(source.genetic_map))
        reading = replace(reading, blocks=_placed(reading.blocks, file.markers, reading.warnings))
    return reading


def _evident_format(source: Source) -> str | None:
    """Name the format, if the user or the path does. None where only the content can tell."""
    path = source.path
    if not path.exists():
        meant = [name for ending in ("bed", "pgen", "ped", "gz") if Path(name := f"{path}.{ending}").exists()]
        raise InputError(f"{path}: no such file" + (f"; did you mean {meant[0]}?" if meant else ""))
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"{path}: is a pipe or device, and must be read more than once; save it as a file")
    if source.format:
        name = source.format.lower()
        if name not in FORMATS:
            raise InputError(f"{path}: {option('format')} {quoted(source.format)} is unknown; {suggest(name, FORMATS)}")
        return name
    if path.is_dir():
        return "zarr"
    if suffix(path) in INSTEAD:
        raise InputError(f"{path}: genotypes cannot be read from a {suffix(path)} file; {INSTEAD[suffix(path)]}")
    return next((name for name, kind in FORMATS.items() if suffix(path) in kind.suffixes), None)


def _placed(blocks: Iterator[Genotypes], markers: MarkerMap, warnings: list[str]) -> Iterator[Genotypes]:
    """Give the markers the map's positions, and its spelling of their names. One that it does not list is unplaced."""
    if markers.name is None:
        raise InputError(f"{markers.path}: has no marker names; head their column 'marker'")
    chromosomes, positions = markers.places()
    rows: dict[str, int] = {}
    for row, name in enumerate(markers.name):
        first = rows.setdefault(name_key(name), row)
        if name not in ("", ".") and (chromosomes[first], positions[first]) != (chromosomes[row], positions[row]):
            raise InputError(
                f"{markers.path}, lines {markers.lines[first]} and {markers.lines[row]}: "
                f"marker {quoted(name)} has two positions"
            )
    rows.pop("", None)
    chromosomes, positions = [*chromosomes, ""], np.append(positions, 0)  # at -1, for the markers not listed
    keys = list(map(marker_key, rows))
    uses = Counter(keys)
    respelled = {key: row for key, row in zip(keys, rows.values(), strict=True) if uses[key] == 1}
    absent, total = [], 0
    for block in blocks:
        found = [rows.get(name_key(name), respelled.get(marker_key(name), -1)) for name in block.variant_id]
        names = [name if row < 0 else markers.name[row] for name, row in zip(block.variant_id, found, strict=True)]
        absent += [name for name, row in zip(block.variant_id, found, strict=True) if row < 0]
        total += len(found)
        yield replace(
            block,
            variant_id=text(names),
            variant_chromosome=text([chromosomes[row] for row in found]),
            variant_position=positions[found],
            variant_cm=positions[found] / 1e6,
        )
    if absent and len(absent) == total:
        raise InputError(
            f"{markers.path}: names none of the markers of the genotypes: "
            f"it has {some(markers.name[:3])} and they have {some(absent[:3])}"
        )
    if absent:
        warnings.append(f"{markers.path} does not list {counted(len(absent), 'marker')}: {some(absent)}.")
