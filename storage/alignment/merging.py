"""Reading several genotype files as one, merged by sample and marker."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from ..dimensions import arrays_of, declarations, missing_value, unknown
from ..errors import InputError, at
from ..formats.samples import with_chips
from ..formats.source import Reading, Source, spans
from ..genotypes import ABSENT, MISSING, Genotypes, text
from ..messages import counted
from ..tables.headers import name_key
from .stored import Placed, Stored, store
from .union import Union

_OF_MARKERS = ("variant_quality", "variant_given_info")  # taken from the first file that has them


@dataclass(frozen=True)
class _Member:
    """A file's place among the merged markers and samples."""

    file: Placed
    columns: NDArray[np.intp]  # of its samples
    # By chromosome, the samples that an earlier file has there too. The two need not order their haplotypes alike.
    out_of_phase: dict[str, NDArray[np.bool_]]


def merge(source: Source, opened: Iterable[Reading]) -> Reading:
    """Merge the files of `source`, which `opened` gives one by one. Their calls pass through TMPDIR."""
    scratch = TemporaryDirectory(prefix="imputesweep-")  # it goes with the blocks, even if they are never read
    try:
        readings, files = [], []
        for path, reading in zip(source.paths, opened, strict=True):
            files.append(_stored(path, reading, Path(scratch.name, str(len(files)))))
            readings.append(replace(reading, blocks=iter(())))  # a reader may hold on to much
        nothing = replace(files[0].markers.isel(variants=np.arange(0)), chip_id=None, chip_typed=None)
        union = Union(nothing, source.keep_filtered, source.counted_allele)
        for file in files:
            with at(file.path):
                union.add(file)
    except BaseException:
        scratch.cleanup()
        raise

    markers = union.finished()
    samples, members = _members(union.files, markers)
    notes, warnings = _accounts(files, readings)
    notes += union.notes

    def blocks() -> Iterator[Genotypes]:
        with scratch:
            yield from _blocks(markers, samples, members, notes)

    merged = Reading(
        ", ".join(dict.fromkeys(reading.format for reading in readings)),
        samples,
        blocks(),
        _sample_info(members, len(samples)),
        notes,
        warnings,
        list(dict.fromkeys(line for file in files for line in file.targets.header_lines)),
    )
    chip_of_sample, typed = _chips(members, source.stems, len(samples), markers.n_variants)
    return with_chips(merged, chip_of_sample, typed) if len(typed) > 1 else merged


def _stored(path: Path, reading: Reading, calls_path: Path) -> Stored:
    try:
        return store(path, reading, calls_path)
    except OSError as error:
        raise InputError(f"{calls_path.parent} (TMPDIR): cannot hold the calls of {path}: {error.strerror}") from None


def _accounts(files: Sequence[Stored], readings: Sequence[Reading]) -> tuple[list[str], list[str]]:
    """Gather the notes and the warnings of each file, under its name."""
    notes, warnings = [], []
    for file, reading in zip(files, readings, strict=True):
        size = f"{counted(len(reading.samples), 'sample')} x {counted(file.markers.n_variants, 'marker')}"
        notes += [f"{file.path} has {size} ({reading.format}).", *(f"  {line}" for line in reading.notes)]
        warnings += [f"{file.path}: {line}" for line in reading.warnings]
    return notes, warnings


def _members(files: Sequence[Placed], markers: Genotypes) -> tuple[list[str], list[_Member]]:
    """List the samples, each under its first spelling, and place each file among them."""
    spelled: dict[str, str] = {}
    for file in files:
        for name in file.stored.targets.samples:
            spelled.setdefault(name_key(name), name)
    numbers = {key: number for number, key in enumerate(spelled)}

    members, met = [], defaultdict(lambda: np.zeros(len(numbers), bool))
    for file in files:
        columns = np.array([numbers[name_key(name)] for name in file.stored.targets.samples])
        out_of_phase = {}
        for name in set(markers.variant_chromosome[file.row].tolist()):
            if (again := met[name][columns]).any():
                out_of_phase[name] = again
            met[name][columns] = True
        members.append(_Member(file, columns, out_of_phase))
    return list(spelled.values()), members


def _first_known(members: Sequence[_Member], each: Sequence[NDArray | None], n_samples: int) -> NDArray | None:
    """Merge the files' arrays along samples. A value comes from the first file that knows it."""
    merged = None
    for member, values in zip(members, each, strict=True):
        if values is not None:
            merged = unknown((n_samples, *values.shape[1:]), values.dtype) if merged is None else merged
            so_far = merged[member.columns]
            merged[member.columns] = np.where(so_far == missing_value(values.dtype), values, so_far)
    return merged


def _sample_info(members: Sequence[_Member], n_samples: int) -> dict[str, Sequence[str]]:
    tables = [member.file.stored.targets.sample_info for member in members]
    info = {}
    for heading in dict.fromkeys(heading for table in tables for heading in table):
        values = _first_known(members, [text(own[heading]) if heading in own else None for own in tables], n_samples)
        assert values is not None
        info[heading] = values.tolist()
    return info


def _chips(
    members: Sequence[_Member], stems: Sequence[str], n_samples: int, n_markers: int
) -> tuple[list[str], dict[str, NDArray[np.bool_]]]:
    """Name each sample's chip, and tell which markers each chip has. Chips with the same markers are one."""
    declared = [member.file.stored.targets.chip_id for member in members]
    uses = Counter([*stems, *(name for names in declared if names is not None for name in names.tolist())])
    has: dict[str, NDArray[np.intp]] = {}
    on: list[tuple[str, ...]] = [()] * n_samples
    for member, stem in zip(members, stems, strict=True):
        targets, rows = member.file.stored.targets, member.file.row
        if targets.chip_id is None or targets.chip_index is None or targets.chip_typed is None:
            has[stem], names = rows, [stem] * len(member.columns)
        else:
            own = [name if uses[name] == 1 else f"{stem} {name}" for name in targets.chip_id.tolist()]
            has |= {name: rows[typed] for name, typed in zip(own, targets.chip_typed.T, strict=True)}
            names = [own[index] for index in targets.chip_index.tolist()]
        for column, name in zip(member.columns.tolist(), names, strict=True):
            on[column] += (name,)

    typed, by_markers, called = {}, {}, {}
    for chips in dict.fromkeys(on):
        markers = np.zeros(n_markers, bool)
        markers[np.concatenate([has[chip] for chip in chips])] = True
        whole = [chip for chip in chips if len(has[chip]) == np.count_nonzero(markers)]
        called[chips] = by_markers.setdefault(np.packbits(markers).tobytes(), whole[0] if whole else "+".join(chips))
        typed[called[chips]] = markers
    return [called[chips] for chips in on], typed


def _blocks(
    markers: Genotypes, samples: Sequence[str], members: Sequence[_Member], notes: list[str]
) -> Iterator[Genotypes]:
    """Yield the merged calls, and in the end note how those that several files have agreed."""
    files = [member.file.stored.targets for member in members]
    sex = _first_known(members, [file.sex for file in files], len(samples))
    parent_id = _first_known(members, [file.parent_id for file in files], len(samples))
    sample_id, tally = text(samples), Counter[str]()
    for span in spans(markers.n_variants, len(samples)):
        own = markers.isel(variants=span)
        arrays = _merged_calls(own, np.arange(span.start, span.stop), members, len(samples), tally)
        block = own.with_samples(sample_id, arrays.pop("call_genotype"), arrays.pop("call_genotype_phased"))
        yield replace(block, sex=sex, parent_id=parent_id, **arrays)
    if tally["twice"]:
        repeated = int(np.count_nonzero(np.bincount(np.concatenate([member.columns for member in members])) > 1))
        notes.append(
            f"Merged the calls of {counted(repeated, 'sample')} that several files have; "
            f"{tally['conflicts']:,} of {counted(tally['twice'], 'call')} given twice disagree, and became missing."
        )


def _merged_calls(
    markers: Genotypes, rows: NDArray[np.intp], members: Sequence[_Member], n_samples: int, tally: Counter[str]
) -> dict[str, NDArray]:
    """Read the arrays of these merged markers. A call, with all its fields, is from the first file that made it."""
    shape = len(rows), n_samples
    arrays = {"call_genotype": np.full((*shape, 2), MISSING, np.int16), "call_genotype_phased": np.zeros(shape, bool)}
    given, conflict = np.zeros((2, *shape), bool)
    for member in members:
        own = member.file.own_rows(rows)
        if not len(places := np.flatnonzero(own >= 0)):
            continue
        read = member.file.read(markers.isel(variants=places), own[places])
        for name, samples in member.out_of_phase.items():
            read.call_genotype_phased[np.ix_(read.variant_chromosome == name, samples)] = False

        cells = np.ix_(places, member.columns)
        taken = ~given[cells]
        if not taken.all():
            old, new = _unordered(arrays["call_genotype"][cells]), _unordered(read.call_genotype)
            twice = (old >= 0) & (new >= 0)
            conflict[cells] |= twice & (old != new)
            tally["twice"] += int(np.count_nonzero(twice))
            taken |= (old < 0) & (new >= 0)
        given[cells] = True
        _copy(read, arrays, shape, cells, taken)

    tally["conflicts"] += int(np.count_nonzero(conflict))
    arrays["call_genotype"][conflict], arrays["call_genotype_phased"][conflict] = MISSING, False
    return arrays


def _copy(read: Genotypes, arrays: dict[str, NDArray], shape: tuple[int, int], cells: tuple, taken: NDArray) -> None:
    """Put the `taken` calls of one file in their cells of the merged arrays, and its markers' fields where none are."""
    of_calls = [
        name for name, about in declarations(Genotypes).items() if about.dimensions[:2] == ("variants", "samples")
    ]
    given = arrays_of(read)
    for name in of_calls:
        if name in given and name not in arrays:
            arrays[name] = unknown((*shape, *given[name].shape[2:]), given[name].dtype)
        if name not in arrays:
            continue
        merged = arrays[name]
        values = given[name] if name in given else unknown((*taken.shape, *merged.shape[2:]), merged.dtype)
        if not taken.all():
            values = np.where(taken[..., None] if merged.ndim > 2 else taken, values, merged[cells])
        merged[cells] = values

    places = cells[0].ravel()
    for name in _OF_MARKERS:
        if name in given:
            merged = arrays.setdefault(name, unknown(shape[0], given[name].dtype))
            lacking = np.isnan(merged[places]) if merged.dtype.kind == "f" else merged[places] == ""
            merged[places[lacking]] = given[name][lacking]


def _unordered(genotype: NDArray[np.int16]) -> NDArray[np.int32]:
    """Number calls, so that phase and ploidy make no difference. One with a missing allele is negative."""
    first = genotype[..., 0].astype(np.int32)
    second = np.where(genotype[..., 1] == ABSENT, first, genotype[..., 1])
    return (np.minimum(first, second) << 16) | np.maximum(first, second)
