"""The table of output formats. A new one is a file in this folder and an entry here.

Workers write a part each, such as a chromosome, in any form that suits the format. The driver then joins the parts.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from ...disk.files import rename, sync
from ...errors import InputError
from ...genotypes import Genotypes
from . import vcf
from .header import Header, Info


@dataclass(frozen=True)
class OutputFormat:
    """How to write one kind of file. `write_part` travels to the workers, so it must be a module's own function."""

    write_part: Callable[[Path, Genotypes, Info], None]
    join_parts: Callable[[Path, Header, Sequence[Path]], None]
    companions: Mapping[str, str] = field(default_factory=dict)  # what `join_parts` also writes: role -> added ending
    outdates: Sequence[str] = ()  # added endings of other programs' files, which would not fit a new output

    def files(self, out: Path) -> list[Path]:
        """List the files that are written, beginning with `out`."""
        return [out, *(_beside(out, ending) for ending in self.companions.values())]


# By the ending of the output's name.
OUTPUT_FORMATS = {
    ".vcf.gz": OutputFormat(vcf.write_part, vcf.join_parts, {"index": vcf.INDEX_ENDING}, outdates=[".tbi"]),
}


def output_format(out: Path) -> OutputFormat:
    """Choose the format by the output's name. The longest ending that fits decides."""
    fitting = [ending for ending in OUTPUT_FORMATS if out.name.endswith(ending)]
    if not fitting:
        raise InputError(f"--out {out}: the name chooses the format, so it must end in {' or '.join(OUTPUT_FORMATS)}")
    return OUTPUT_FORMATS[max(fitting, key=len)]


def publish(out: Path, header: Header, parts: Sequence[Path]) -> None:
    """Join the parts into `out`. It appears whole or not at all, and never beside the companions of an older one."""
    kind = output_format(out)
    with TemporaryDirectory(prefix=f".{out.name}.", suffix=".partial", dir=out.parent) as folder:
        draft = Path(folder, out.name)
        kind.join_parts(draft, header, parts)
        for file in kind.files(draft):
            sync(file)
        for ending in [*kind.companions.values(), *kind.outdates]:
            _beside(out, ending).unlink(missing_ok=True)
        for file, final in zip(kind.files(draft), kind.files(out), strict=True):
            rename(file, final)


def _beside(out: Path, ending: str) -> Path:
    return out.with_name(out.name + ending)
