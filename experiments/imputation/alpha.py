"""Imputation by the real AlphaImpute2 (Whalen and Hickey 2020) and AlphaPeel (Whalen et al. 2018).

Both are Python, and compile for half a minute at every start. So they run in the task process, which does so once.
"""

import hashlib
import io
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from functools import cache
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, StrictBool

from ...storage.errors import InputError
from ...storage.genotypes import MISSING, allele_counts
from ...storage.messages import show
from ..contract.algorithm import CommandLine, Program
from ..contract.errors import TaskError
from ..contract.observed import Estimate, Observed
from ..contract.parameters import Count, Fraction, Parameters, Positive
from ..contract.processes import last_words
from ..contract.situation import Situation
from .pedigree_files import write_pedigree

NO_CALL = 9


class _OnAMap(Parameters):
    map_scale: Positive = Field(
        default=1.0, description="factor on the chromosome's length, such as 2 for selfed lines"
    )


class AlphaImpute(_OnAMap):
    """The parameters of `alphaimpute`."""

    mode: Literal["both", "pedigree", "population"] = Field(default="both", description="what it imputes from")
    error: Fraction = Field(default=0.01, description="chance that a call is wrong")
    cycles: Count = Field(default=4, description="rounds of peeling")
    n_phasing_cycles: Count = Field(default=5, description="rounds of phasing")
    n_phasing_particles: Count = Field(default=40, description="particles that phase a dense sample")
    n_imputation_particles: Count = Field(default=100, description="particles that impute a sparse sample")
    hd_threshold: Fraction = Field(default=0.95, description="share of calls from which a sample is dense")
    phasing_length_modifier: Positive = Field(default=5.0, description="factor on the length, in phasing")
    imputation_length_modifier: Positive = Field(
        default=1.0, description="factor on it, in imputing from the population"
    )


class AlphaPeel(_OnAMap):
    """The parameters of `alphapeel`."""

    n_cycle: Count = Field(default=5, description="rounds of peeling")
    geno_error_prob: Fraction = Field(default=0.0001, description="chance that a call is wrong")
    seq_error_prob: Fraction = Field(default=0.001, description="chance that a read is wrong")
    est_geno_error_prob: StrictBool = Field(default=False, description="estimate that chance for each marker")
    est_start_alt_allele_prob: StrictBool = Field(default=False, description="estimate the founders' frequencies")


_MODES = {"both": [], "pedigree": ["-ped_only"], "population": ["-pop_only"]}


def find(parameters: AlphaImpute | AlphaPeel) -> Program:
    """Find the installed program. Raise InputError if there is none."""
    return _installed("AlphaImpute2" if isinstance(parameters, AlphaImpute) else "AlphaPeel")


@cache
def _installed(name: str) -> Program:
    try:
        package = metadata.distribution(name)
    except metadata.PackageNotFoundError:
        raise InputError(f"{name} is not installed; `pip install 'imputesweep[alpha]'` installs it") from None
    code = sorted(file for file in package.files or () if file.suffix == ".py")
    checksum = hashlib.sha256(b"".join(file.read_binary() for file in code)).hexdigest()
    return Program(Path(str(package.locate_file(""))), package.version, checksum)


def uses_pedigree(parameters: AlphaImpute) -> bool:
    """Tell whether a setting of `alphaimpute` reads any pedigree."""
    return parameters.mode != "population"


def peels_reads(parameters: AlphaPeel) -> bool:
    """Tell whether a setting of `alphapeel` weighs any reads. All do."""
    return True


def review(parameters: AlphaImpute, situation: Situation) -> dict[str, str]:
    """Refuse to impute from a pedigree alone where there is none. No parameter is idle."""
    if parameters.mode == "pedigree" and "pedigree" not in situation.provides:
        raise InputError('mode = "pedigree" needs a population with a `pedigree`')
    return {}


def _options(kind: type[Parameters], values: Mapping[str, Any]) -> list[str]:
    """Spell the options that differ from the program's defaults."""
    words = []
    for name, about in kind.model_fields.items():
        if name not in ("mode", "map_scale") and values[name] != about.default:
            words += [f"-{name}"] if about.annotation is bool else [f"-{name}", show(values[name])]
    return words


def _impute_words(values: Mapping[str, Any], genotypes: str, pedigree: str, out: str, morgans: str) -> list[str]:
    files = ["-genotypes", genotypes, "-pedigree", pedigree, "-out", out, "-length", morgans]
    return ["AlphaImpute2", *files, *_MODES[values["mode"]], *_options(AlphaImpute, values)]


def _peel_words(values: Mapping[str, Any], genotypes: str, pedigree: str, out: str, morgans: str) -> list[str]:
    files = ["-geno_file", genotypes, "-ped_file", pedigree, "-out_file", out, "-rec_length", morgans]
    return ["AlphaPeel", *files, "-geno", *_options(AlphaPeel, values)]


def command_line(setting: Mapping[str, Any], situation: Situation) -> CommandLine:
    """Write what a user would type to run either program as a scenario did."""
    words = _impute_words if "mode" in setting else _peel_words
    scale = "" if setting["map_scale"] == 1 else f", times {show(setting['map_scale'])}"
    about = f"The program's own command line, for one chromosome and its length in Morgans{scale}:"
    spelled = words(setting, "GENOTYPES.txt", "PEDIGREE.txt", "OUT", "MORGANS")
    has_reads = "mode" not in setting and "reads" in situation.provides
    return CommandLine(about, [*spelled, "-seq_file", "READS.txt"] if has_reads else spelled)


def alphaimpute(observed: Observed, rng: np.random.Generator, parameters: AlphaImpute) -> Estimate:
    """Have AlphaImpute2 impute the targets. It gives no dosages, and may leave calls open."""
    with TemporaryDirectory(prefix="alphaimpute-") as folder:
        out = _run(_impute_words, observed, parameters, Path(folder), "-seed", str(rng.integers(2**31)))
        calls = _read(out.with_suffix(".genotypes"), observed).astype(np.int8)
    calls = np.where(observed.calls != MISSING, observed.calls, np.where(calls == NO_CALL, np.int8(MISSING), calls))
    return Estimate(calls, np.where(calls == MISSING, np.float32(np.nan), calls))


def alphapeel(observed: Observed, rng: np.random.Generator, parameters: AlphaPeel) -> Estimate:
    """Have AlphaPeel impute the targets."""
    with TemporaryDirectory(prefix="alphapeel-") as folder:
        further = [] if observed.reads is None else ["-seq_file", str(_write_reads(Path(folder), observed.reads))]
        out = _run(_peel_words, replace(observed, calls=observed.facts), parameters, Path(folder), *further)
        calls = _read(out.with_suffix(".geno_0.333.txt"), observed).astype(np.int8)
        dosage = _read(out.with_suffix(".dosage.txt"), observed).clip(0, 2)
    known = observed.facts != MISSING
    calls = np.where(known, observed.calls, np.where(calls == NO_CALL, np.int8(MISSING), calls))
    return Estimate(calls, np.where(known, observed.calls, dosage))


def _write_reads(folder: Path, reads: NDArray[np.int16]) -> Path:
    """Write two lines for each target: the reads of either allele."""
    rows = reads.clip(0).reshape(len(reads), -1).T
    np.savetxt(folder / "reads.txt", np.column_stack([1 + np.arange(len(rows)) // 2, rows]), "%d")
    return folder / "reads.txt"


def _run(spell: Callable[..., list[str]], observed: Observed, parameters: _OnAMap, folder: Path, *further: str) -> Path:
    """Write the inputs and run the program. Returns the stem of its outputs."""
    calls = observed.calls if observed.panel is None else np.hstack([observed.calls, allele_counts(observed.panel)])
    names = [str(number) for number in range(1, calls.shape[1] + 1)]
    genotypes, pedigree, out = folder / "genotypes.txt", folder / "pedigree.txt", folder / "out"
    cells = np.full((len(names), len(calls), 2), ord(" "), np.uint8)
    cells[..., 1] = ord("0") + np.where(calls == MISSING, NO_CALL, calls).T
    with genotypes.open("wb") as file:
        file.writelines(name.encode() + own.tobytes() + b"\n" for name, own in zip(names, cells, strict=True))
    write_pedigree(pedigree, observed, names)

    morgans = max(parameters.map_scale * float(observed.cm[-1] - observed.cm[0]) / 100, 1e-4)
    words = spell(dict(parameters), str(genotypes), str(pedigree), str(out), str(morgans))
    (start,) = metadata.entry_points(group="console_scripts", name=words[0])
    said = io.StringIO()
    # Their entry points take the command line from sys.argv alone.
    with patch.object(sys, "argv", [*words, *further]), redirect_stdout(said), redirect_stderr(said):
        try:
            start.load()()
        except (Exception, SystemExit) as error:
            cause = last_words(said.getvalue()) if isinstance(error, SystemExit) else repr(error)
            raise TaskError(f"{words[0]} failed: {cause}", said.getvalue()) from None
    return out


def _read(path: Path, observed: Observed) -> NDArray[np.float32]:
    """Read the (markers, targets) values from an output, which has a row for each individual in an order of its own."""
    values = np.full(observed.calls.shape[::-1], np.nan, np.float32)
    with path.open() as file:
        for name, _, own in (line.partition(" ") for line in file):
            if name.isdigit() and 0 < int(name) <= len(values):
                values[int(name) - 1] = np.fromstring(own, np.float32, sep=" ")
    if np.isnan(values).any():
        raise TaskError(f"{path.name} lacks a value for some target")
    return np.ascontiguousarray(values.T)
