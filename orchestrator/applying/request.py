"""What the user asks of `apply` or `impute`, and the files that follow from it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...experiments.applying.account import MARKER_COLUMNS, SAMPLE_COLUMNS
from ...experiments.contract.algorithm import Method, Seen
from ...storage.disk.outputs import check_outputs, check_writable
from ...storage.errors import InputError
from ...storage.formats.reading import source_files
from ...storage.formats.source import Source
from ...storage.formats.writers.table import OutputFormat, output_format, output_stem
from ...storage.pedigrees.audit import PARENTAGE_COLUMNS


@dataclass(frozen=True)
class Request:
    """The targets, and how they are to be delivered."""

    targets: Source
    out: Path
    out_format: str | None = None  # by default the ending of `out` chooses it
    force: bool = False
    with_panel: bool = False
    fill_all: bool = False  # also what cannot be imputed better than by allele frequency
    min_probability: float = 0.0
    keep_calls: bool = False  # also those that rest on few reads
    gives_pedigree: bool = False  # the targets' pedigree is the user's option, and not their population's

    def __post_init__(self) -> None:
        if not 0 <= self.min_probability < 1:
            raise InputError(f"--min-probability {self.min_probability:g}: should be from 0 to under 1, such as 0.9")

    @property
    def format(self) -> OutputFormat:
        """The output's format."""
        return output_format(self.out, self.out_format)

    @property
    def sample_table(self) -> Path:
        """The table of samples."""
        return self.beside(".samples.csv")

    @property
    def marker_table(self) -> Path:
        """The list of the markers that cannot be imputed."""
        return self.beside(".poor_markers.csv")

    @property
    def parentage_table(self) -> Path:
        """The list of the parents that are wrong or omitted."""
        return self.beside(".parentage.csv")

    def check_files(self, others: Iterable[Source]) -> None:
        """Refuse outputs that cannot be written or would replace a file unasked. `others` are further inputs."""
        kind = self.format
        check_writable(self.out)
        inputs = self._inputs(others)
        kind.check_files(self.out, inputs, force=self.force)
        # The table of an earlier output is no obstacle, as when that is written again in another format.
        tables = self.sample_table, self.marker_table, self.parentage_table
        for table, columns in zip(tables, (SAMPLE_COLUMNS, MARKER_COLUMNS, PARENTAGE_COLUMNS), strict=True):
            check_outputs([table], inputs, force=self.force or _begins_with(table, ",".join(columns)))

    def check_new(self, outputs: Sequence[Path], others: Iterable[Source], *further: Path) -> None:
        """Refuse `outputs` that cannot be written, would replace an input, or exist and are not to be replaced."""
        check_writable(self.out)
        check_outputs(outputs, [*self._inputs(others), *further], force=self.force)

    def refuse_imputing_options(self, study: str) -> None:
        """Refuse the options that say which imputed calls are written, for a `study` that writes none."""
        given = {
            "--with-panel": self.with_panel,
            "--fill-all": self.fill_all,
            "--min-probability": self.min_probability,
            "--keep-calls": self.keep_calls,
        }
        for option, value in given.items():
            if value:
                raise InputError(f"{option}: is for imputed genotypes, and a {study} campaign delivers none")

    def refuse_unused_pedigree(self, label: str, method: Method[Seen, object]) -> None:
        """Refuse a --pedigree where nothing would read it."""
        if self.gives_pedigree and not method.uses_pedigree:
            raise InputError(f"--pedigree: {label!r} uses none")

    def _inputs(self, others: Iterable[Source]) -> list[Path]:
        return [path for source in (self.targets, *others) for path in source_files(source).values()]

    def beside(self, ending: str) -> Path:
        """Name a file that has the output's stem."""
        stem = output_stem(self.out)
        return stem.with_name(stem.name + ending)


def _begins_with(path: Path, text: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(text)) == text.encode()
