"""Imputation by any program that reads and writes VCF. Its arguments are a list, and never pass through a shell."""

import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, ConfigDict, Field, PrivateAttr, model_validator

from ...storage.errors import InputError, suggest
from ...storage.formats.writers.vcf import index_vcf
from ...storage.genotypes import MISSING, unphased_genotype
from ...storage.messages import show
from ..contract.algorithm import CommandLine, Program
from ..contract.errors import TaskError
from ..contract.observed import Estimate, Observed
from ..contract.plugins import files_at
from ..contract.processes import checksum, last_words, run_program
from ..contract.situation import Situation
from . import phasers, vcf_exchange
from .command_files import SCRIPTS, code_behind, file_at
from .pedigree_files import write_pedigree

FILES = {
    "targets": "targets.vcf.gz",
    "panel": "panel.vcf.gz",
    "map": "markers.map",
    "pedigree": "pedigree.txt",
    "out": "imputed.vcf.gz",
    "prefix": "imputed",
}
_SHOWN = dict(
    zip(FILES, ["TARGETS.vcf.gz", "PANEL.vcf.gz", "GENETIC.map", "PEDIGREE.txt", "OUT.vcf.gz", "OUT"], strict=True)
)
_PLACEHOLDER = re.compile(r"\{\{([A-Za-z_]\w*)\}\}|\{([A-Za-z_]\w*)\}")  # doubled braces stand for themselves
_RESERVED = (*FILES, "seed", "version")
_OUTPUTS = ("imputed.vcf.gz", "imputed.vcf", "imputed.bcf")


def _words(given: Any) -> Any:
    if not isinstance(given, list | tuple) or not given or any(isinstance(word, list | dict) for word in given):
        raise ValueError('should be a list of words, such as ["program", "{targets}", "{out}"]; no shell splits it')
    if any("\0" in str(word) for word in given):
        raise ValueError("holds a zero byte, which no argument can")
    return tuple(map(show, given))


def _one_or_more(given: object) -> object:
    return [given] if isinstance(given, str) else given


class Command(phasers.WithPhaser):
    """The parameters of a command. Any further key is one of the program's own, which it places as `{KEY}`."""

    model_config = ConfigDict(extra="allow")

    command: Annotated[tuple[str, ...], BeforeValidator(_words)] = Field(description="the program and its arguments")
    phase_targets: bool = Field(default=False, description="phase the targets, and fill their gaps, beforehand")
    depends_on: Annotated[tuple[str, ...], BeforeValidator(_one_or_more)] = Field(
        default=(), description="further files and folders that the program reads"
    )
    _folder: Path = PrivateAttr(default_factory=Path.cwd)

    def model_post_init(self, context: Any) -> None:
        """Keep the folder from which the command's relative paths start."""
        if context:
            self._folder = context["folder"]

    @property
    def placeholders(self) -> set[str]:
        """The names that the command has in braces."""
        return {match[2] for word in self.command for match in _PLACEHOLDER.finditer(word) if match[2]}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        own, placed = self.model_extra or {}, self.placeholders
        for name, value in own.items():
            if name in _RESERVED:
                raise ValueError(f"{name} is imputesweep's to give, so that parameter needs another name")
            if name not in placed:
                raise ValueError(f"unknown parameter {name!r}: the command has no {{{name}}}")
            if not isinstance(value, str | int | float) or "\0" in str(value) or value != value:
                raise ValueError(f"{name} = {value!r}: should be a number or text")
            if isinstance(value, float) and value.is_integer():
                own[name] = int(value)  # 1e3 equals 1000
        if unknown := placed - {*FILES, "seed", *own}:
            name = min(unknown)
            hint = f"{suggest(name, [*FILES, 'seed', *own])} (the text itself is written {{{{{name}}}}})"
            raise ValueError(f"the command's {{{name}}} has no value; {hint}")
        if "targets" not in placed:
            raise ValueError("the command has no {targets}, so the program would get no genotypes")
        return self


def _filled(word: str, values: Mapping[str, Any]) -> str:
    return _PLACEHOLDER.sub(lambda match: show(values[match[2]]) if match[2] else f"{{{match[1]}}}", word)


def _resolved(parameters: Command, seed: int) -> tuple[list[str], list[Path]]:
    """Return the words to run, and the user's files among them, made absolute since a task has a folder of its own."""
    values = {**(parameters.model_extra or {}), **FILES, "seed": seed}
    words, files = [], []
    for word in parameters.command:
        ours = any(match[2] in _RESERVED for match in _PLACEHOLDER.finditer(word))
        word = _filled(word, values)
        if not words:
            word = _executable(word, parameters._folder)
        option, equals, value = word.partition("=")
        for head, tail in [] if ours else [("", word), (option + equals, value)]:
            if path := file_at(parameters._folder, tail):
                files.append(path)
                word = f"{head}{path}"
                break
        words.append(word)
    return words, files


def _executable(word: str, folder: Path) -> str:
    beside = folder / os.path.expanduser(word)  # noqa: PTH111 (pathlib's raises where ~NAME is no user)
    if found := shutil.which(word if os.sep not in word else beside) or shutil.which(beside):
        return str(Path(found).absolute())
    if file_at(folder, word):
        raise InputError(f"{beside}: is not executable; use chmod +x, or put its interpreter first in the command")
    split = "; each argument is an item of its own in the list" if " " in word else ""
    raise InputError(f"the program {word!r} is neither on the PATH nor in {folder}{split}")


def find(parameters: Command) -> Program:
    """Find the program. Its checksum covers the files that the command names, their code, and `depends_on`."""
    words, files = _resolved(parameters, 0)
    folder, script = parameters._folder, "".join(words[1:2])
    if re.fullmatch(r"[\w~./][\w~./-]*", script) and script.lower().endswith(SCRIPTS) and not file_at(folder, script):
        raise InputError(f"there is no script {folder / script}")
    parts = [checksum(path) for path in files]  # first, since it says which cannot be read
    parts += map(checksum, code_behind(words, files, folder))
    parts += [checksum(file) for name in parameters.depends_on for file in files_at(folder / name)]
    if parameters.phase_targets:  # a study without panels has no preparation to count it
        phaser = phasers.phased_as_asked(parameters)
        parts += [str(phaser.algorithm.revision), program.checksum if (program := phaser.program()) else ""]
    return Program(files[0], "", hashlib.sha256(" ".join(parts).encode()).hexdigest())


def review(parameters: Command, situation: Situation) -> dict[str, str]:
    """Refuse a command that cannot be scored fairly, or cannot run, in this situation. No parameter is idle."""
    if "gaps" in situation.provides and parameters.phase_targets:
        raise InputError(
            "with phase_targets, the phaser would fill all that this mask hides, and be scored for the command"
        )
    bare_panel = any(_is_panel(word) and not re.fullmatch(r"[^\s{}]+=\{panel\}", word) for word in parameters.command)
    if bare_panel and "panel" not in situation.provides:
        raise InputError(
            "the command needs a {panel}, which this mask lacks; a word written as option={panel} is left out there"
        )
    return {}


def uses_pedigree(parameters: Command) -> bool:
    """Tell whether the command is given the pedigree."""
    return "pedigree" in parameters.placeholders


def uses_reads(parameters: Command) -> bool:
    """Tell whether the command is given the likelihoods. Targets that are phased first have calls alone."""
    return not parameters.phase_targets


def _is_panel(word: str) -> bool:
    return any(match[2] == "panel" for match in _PLACEHOLDER.finditer(word))


def command_line(setting: Mapping[str, Any], situation: Situation) -> CommandLine:
    """Write the user's command as a scenario ran it."""
    values = {**setting, **_SHOWN, "seed": 1}
    words = shlex.split(setting["command"])
    if "panel" not in situation.provides:
        words = [word for word in words if not _is_panel(word)]
    about = "The command, on phased targets:" if setting["phase_targets"] else "The command:"
    return CommandLine(about, [_filled(word, values) for word in words])


def impute(observed: Observed, rng: np.random.Generator, parameters: Command) -> Estimate:
    """Write the inputs in a fresh folder, run the command there, and read its VCF."""
    words, _ = _resolved(parameters, int(rng.integers(2**31)))
    if observed.panel is None:
        words = [word for word, given in zip(words, parameters.command, strict=True) if not _is_panel(given)]
    program, placed = Path(words[0]).name, parameters.placeholders
    with TemporaryDirectory(prefix="command-") as name:
        folder = Path(name)
        _write_inputs(folder, observed, rng, parameters)
        try:
            if placed & {"out", "prefix"}:
                status, log = run_program(program, words, folder)
            else:
                with (folder / FILES["out"]).open("wb") as out:
                    status, log = run_program(program, words, folder, stdout=out)
        except OSError as error:
            raise TaskError(f"{program} cannot be started: {error.strerror}") from None
        if status:
            raise TaskError(f"{program} ended with status {status}: {last_words(log)}", log)
        output = next((path for file in _OUTPUTS if (path := folder / file).exists()), None)
        if output is None:
            raise TaskError(f"{program} wrote none of {', '.join(_OUTPUTS)}: {last_words(log)}", log)
        try:
            return vcf_exchange.read_vcf(output, observed, program)
        except TaskError as error:
            raise TaskError(str(error), log) from None


def _write_inputs(folder: Path, observed: Observed, rng: np.random.Generator, parameters: Command) -> None:
    position, rows = vcf_exchange.distinct_positions(observed.position), observed.typed
    genotype, samples = unphased_genotype(observed.calls), vcf_exchange.names("target", observed.calls.shape[1])
    reads = observed.reads
    if parameters.phase_targets:
        genotype[rows] = np.asarray(phasers.phase_targets(observed, rng, parameters).haplotypes)
    others = vcf_exchange.names("panel", 0 if observed.panel is None else observed.panel.shape[1])
    if uses_pedigree(parameters):
        write_pedigree(folder / FILES["pedigree"], observed, samples + others)
    if observed.panel is not None:
        if "panel" in parameters.placeholders:
            vcf_exchange.write_vcf(folder / "panel.vcf", position, observed.panel, others, phased=True)
            index_vcf(folder / "panel.vcf")
        else:  # a program that knows no panel gets its samples among the targets, and every marker
            reference = observed.panel if parameters.phase_targets else np.sort(observed.panel)
            genotype, samples, rows = np.hstack([genotype, reference]), samples + others, slice(None)
            reads = None if reads is None else np.hstack([reads, np.full(reference.shape, MISSING, np.int16)])
    reads, phased = None if reads is None else reads[rows], parameters.phase_targets
    vcf_exchange.write_vcf(folder / "targets.vcf", position[rows], genotype[rows], samples, phased=phased, reads=reads)
    index_vcf(folder / "targets.vcf")
    vcf_exchange.write_map(folder / FILES["map"], position, observed.cm)
