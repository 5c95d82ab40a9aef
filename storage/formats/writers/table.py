"""The table of output formats. A new one is a file in this folder and an entry here.

Workers write a part each, such as a chromosome, in any form that suits the format. The driver then joins the parts.
"""

import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...disk.outputs import check_outputs, writing
from ...disk.together import replacing
from ...errors import InputError, suggest
from ...genotypes import Genotypes
from . import bcf, blupf90, hapmap, matrix, pgen, plink, vcf, vcf_zarr
from .header import Header, Info
from .parts import write_part

_PLAIN_ENDINGS = (".txt", ".dat")  # they choose no format, and are no part of the stem


@dataclass(frozen=True)
class OutputFormat:
    """How to write one kind of file. It travels to the workers, so its functions must be modules' own.

    In the names of files, {out} stands for the output's name and {stem} for its `output_stem`.
    """

    write_part: Callable[[Path, Genotypes, Info], None]
    join_parts: Callable[..., None]  # takes the output, the header, the parts, and then each of the companions
    name: str = ""  # for --out-format
    companions: Mapping[str, str] = field(default_factory=dict)  # what `join_parts` also writes, by its role
    outdates: Sequence[str] = ()  # other programs' files, which would not fit a new output
    main: str = "{out}"
    refuse: Callable[[Header, Genotypes], None] | None = None  # raises InputError for what the format cannot hold
    is_own_folder: Callable[[Path], bool] | None = None  # for a format that is a folder

    def files(self, out: Path) -> list[Path]:
        """List the files that are written. The first is `out`, with its ending added if the format needs that."""
        return [_named(out, pattern) for pattern in (self.main, *self.companions.values())]

    def check(self, header: Header, markers: Genotypes) -> None:
        """Refuse, before any work, names and markers that the format cannot hold. `publish` counts all other losses."""
        if self.refuse:
            self.refuse(header, markers)

    def check_files(self, out: Path, inputs: Iterable[Path], further: Sequence[Path] = (), *, force: bool) -> None:
        """Do `check_outputs` for all files of the output and `further` ones. Only a folder of this format may go."""
        files = self.files(out)

        def is_replaceable(folder: Path) -> bool:
            return folder == files[0] and self.is_own_folder is not None and self.is_own_folder(folder)

        check_outputs([*files, *further], inputs, force=force, is_replaceable=is_replaceable)


_INDEX, _MAP = {"index": "{out}.csi"}, {"map": "{stem}.map.csv"}
_ZARR = OutputFormat(write_part, vcf_zarr.join_parts, "zarr", is_own_folder=vcf_zarr.is_vcf_zarr)
_DOSAGES = OutputFormat(write_part, matrix.join_dosages, "dosage", _MAP, refuse=matrix.refuse)

# By the ending of the output's name.
OUTPUT_FORMATS = {
    ".vcf.gz": OutputFormat(vcf.write_part, vcf.join_parts, "vcf.gz", _INDEX, outdates=["{out}.tbi"]),
    ".vcf": OutputFormat(vcf.write_plain_part, vcf.join_plain_parts, "vcf", outdates=["{out}.idx"]),
    ".bcf": OutputFormat(vcf.write_part, bcf.join_parts, "bcf", _INDEX, refuse=bcf.refuse),
    ".bed": OutputFormat(
        write_part,
        plink.join_parts,
        "bed",
        {"bim": "{stem}.bim", "fam": "{stem}.fam"},
        main="{stem}.bed",
        refuse=plink.refuse,
    ),
    ".pgen": OutputFormat(
        write_part,
        pgen.join_parts,
        "pgen",
        {"pvar": "{stem}.pvar", "psam": "{stem}.psam"},
        main="{stem}.pgen",
        refuse=pgen.refuse,
    ),
    ".blupf90": OutputFormat(
        write_part, blupf90.join_parts, "blupf90", {"map": "{stem}.map.txt"}, refuse=blupf90.refuse
    ),
    ".hmp.txt": OutputFormat(write_part, hapmap.join_parts, "hapmap", refuse=hapmap.refuse),
    ".csv": _DOSAGES,
    ".dosage.csv": _DOSAGES,
    ".counts.csv": OutputFormat(write_part, matrix.join_counts, "counts", _MAP, refuse=matrix.refuse),
    ".vcz": _ZARR,
    ".zarr": _ZARR,
}


def output_format(out: Path, name: str | None = None) -> OutputFormat:
    """Choose the format by its `name`, or else by the ending of `out`."""
    ending = _ending(out, OUTPUT_FORMATS)
    by_ending = OUTPUT_FORMATS.get(ending)
    if name is None:
        if by_ending is None:
            *endings, last = OUTPUT_FORMATS
            raise InputError(
                f"--out {out}: without --out-format the name chooses the format, "
                f"so it must end in {', '.join(endings)} or {last}"
            )
        return by_ending
    by_name = {kind.name: kind for kind in OUTPUT_FORMATS.values()}
    if name.lower() not in by_name:
        raise InputError(f"--out-format {name!r} is unknown; {suggest(name, by_name)}")
    own_endings = [own for own, kind in OUTPUT_FORMATS.items() if kind.name == name.lower()]
    if by_ending and not any(own.endswith(ending) for own in own_endings):  # counts may go to any .csv
        raise InputError(f"--out {out}: is named as the format {by_ending.name!r}, but --out-format is {name!r}")
    return by_name[name.lower()]


def output_stem(out: Path) -> Path:
    """Take the format's ending off the output's name.

    >>> output_stem(Path("2026/herd.v2.vcf.gz")).as_posix()
    '2026/herd.v2'
    """
    ending = _ending(out, [*OUTPUT_FORMATS, *_PLAIN_ENDINGS])
    return out.with_name(out.name[: len(out.name) - len(ending)] or out.name)


def publish(
    out: Path,
    header: Header,
    parts: Sequence[Path],
    *,
    name: str | None = None,
    further: Mapping[str, Path | None] | None = None,
) -> None:
    """Join the parts into `out`, in the format of this `name` if one is given, and tell the user what it cannot hold.

    `further` are finished files, by the names that their copies get beside `out`; an old file whose name has
    None goes. All files change together.
    """
    kind, further = output_format(out, name), further or {}
    names = [file.name for file in kind.files(out)]
    outdated = [_named(out, pattern).name for pattern in kind.outdates]
    with writing(out), replacing(out.parent, [*names, *further, *outdated]) as draft:
        main, *companions = (draft / file for file in names)
        kind.join_parts(main, header, parts, *companions)
        for file, finished in further.items():
            if finished:
                shutil.copyfile(finished, draft / file)
        kind.check_files(out, [], [out.with_name(file) for file in [*further, *outdated]], force=True)


def _ending(out: Path, endings: Iterable[str]) -> str:
    """Find the longest of `endings` that the name has, in any case; "" if it has none."""
    return max((ending for ending in endings if out.name.lower().endswith(ending)), key=len, default="")


def _named(out: Path, pattern: str) -> Path:
    return out.with_name(pattern.format(out=out.name, stem=output_stem(out).name))
