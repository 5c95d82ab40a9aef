"""Imputation by the real minimac4 (Das et al. 2016). It takes unphased targets for phased, so they are phased first."""

import re
import shutil
import subprocess
from collections.abc import Mapping
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ...storage.errors import InputError
from ...storage.formats.writers.vcf import index_vcf
from ...storage.messages import show
from ..contract.algorithm import CommandLine, Program
from ..contract.errors import TaskError
from ..contract.observed import Estimate, Observed
from ..contract.parameters import Fraction
from ..contract.processes import checksum, last_words, run_program
from ..contract.situation import Situation
from . import vcf_exchange
from .panel_files import link_panel
from .phasers import WithPhaser, phase_targets

_OPTIONS = ("match_error", "min_recom", "prob_threshold", "diff_threshold")
# One chunk for the chromosome, since a chunk with few typed markers would be left out.
_FIXED = ("--chunk=2100000000", "--min-ratio=0", "--format=GT,DS")


class Minimac(WithPhaser):
    """The parameters of `minimac`."""

    executable: Path | None = Field(default=None, description="the program; else minimac4 on the PATH")
    # minimac would silently take a half for more.
    match_error: Fraction = Field(default=0.01, le=0.5, description="chance that an allele differs from its template's")
    min_recom: Fraction = Field(default=1e-5, le=0.5, description="least chance of a switch between two typed markers")
    prob_threshold: Fraction | None = Field(default=None, description="probability that selects a template")
    diff_threshold: Fraction | None = Field(default=None, description="difference in probability that selects one")


def find(parameters: Minimac) -> Program:
    """Find the program and its version. Raise InputError if it cannot run, or is not minimac 4.1 or a later 4.x."""
    found = shutil.which(parameters.executable or "minimac4")
    if not found and parameters.executable:
        raise InputError(f"{parameters.executable}: is not a program that can be run")
    if not found:
        raise InputError('there is no `minimac4` on the PATH; install it, or set `executable = "..."`')
    path = Path(found).absolute()
    return _inspect(path, checksum(path))


@lru_cache
def _inspect(path: Path, digest: str) -> Program:
    """Ask the program for its version. `digest` keeps a replaced program from being taken for the cached one."""
    try:
        said = subprocess.run([path, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"{path}: cannot be run: {error}") from None
    if not (version := re.search(rb"minimac v(4\.[1-9][\d.]*)", said.stdout + said.stderr)):
        raise InputError(f"{path}: is not minimac 4.1 or a later 4.x")
    return Program(path, version[1].decode(), digest)


def _options(values: Mapping[str, Any]) -> list[str]:
    """Spell the fixed options, and those that differ from minimac's defaults."""
    changed = [name for name in _OPTIONS if values[name] != Minimac.model_fields[name].default]
    return [*_FIXED, *(f"--{name.replace('_', '-')}={show(values[name])}" for name in changed)]


def command_line(setting: Mapping[str, Any], situation: Situation) -> CommandLine:
    """Write what a user would type to run minimac as a scenario did."""
    files = ["--map=GENETIC.map", "--output-format=vcf.gz", "--output=OUT.vcf.gz", "PANEL.msav", "TARGETS.vcf.gz"]
    about = "minimac's own command line, for one chromosome's phased targets and a map in PLINK's format:"
    return CommandLine(about, [setting["executable"] or "minimac4", *_options(setting), *files])


def impute(observed: Observed, rng: np.random.Generator, parameters: Minimac) -> Estimate:
    """Phase the targets at the typed markers, and have minimac impute the others from the phased panel."""
    if observed.panel is None:
        raise TaskError("minimac needs a reference panel")
    position, typed = vcf_exchange.distinct_positions(observed.position), observed.typed
    chip = phase_targets(observed, rng, parameters)
    program = str(find(parameters).path)
    assert chip.haplotypes is not None
    with TemporaryDirectory(prefix="minimac-") as name:
        folder = Path(name)
        targets = vcf_exchange.names("target", chip.calls.shape[1])
        vcf_exchange.write_vcf(folder / "targets.vcf", position[typed], chip.haplotypes, targets, phased=True)
        index_vcf(folder / "targets.vcf")
        vcf_exchange.write_map(folder / "markers.map", position, observed.cm)
        compress = partial(_compress, program, folder, position, observed.panel)
        link_panel(folder / "panel.msav", position, observed.panel, find(parameters).checksum, compress)
        # Not ubcf, in which minimac 4.1.2 fails to join its batches of 200 samples.
        words = [*_options(dict(parameters)), "--map=markers.map", "--output-format=bcf", "--output=imputed.bcf"]
        log = _run([program, *words, "panel.msav", "targets.vcf.gz"], folder)
        try:
            estimate = vcf_exchange.read_vcf(folder / "imputed.bcf", observed, "minimac", markers=~typed)
        except TaskError as error:
            raise TaskError(str(error), log) from None
    # minimac took the phaser's calls at the typed markers for observed ones.
    estimate.calls[typed], estimate.dosage[typed] = chip.calls, chip.dosage
    if estimate.haplotypes is not None:
        estimate.haplotypes[typed] = chip.haplotypes
    return estimate


def _compress(program: str, folder: Path, position: NDArray[np.int64], panel: NDArray[np.int8], path: Path) -> None:
    """Have minimac put a panel in its own format, by way of a VCF in `folder`."""
    samples = vcf_exchange.names("panel", panel.shape[1])
    vcf_exchange.write_vcf(folder / "panel.vcf", position, panel, samples, phased=True)
    _run([program, "--compress-reference", "panel.vcf", "--output", str(path)], folder)
    (folder / "panel.vcf").unlink()


def _run(command: list[str], folder: Path) -> str:
    status, log = run_program("minimac", command, folder)
    if status:
        raise TaskError(f"minimac ended with status {status}: {last_words(log)}", log)
    return log
