"""Imputation and phasing by the real Beagle (Browning et al. 2018, 2021)."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ....storage.genotypes import MISSING, unphased_genotype
from ...contract.algorithm import Program
from ...contract.errors import TaskError
from ...contract.observed import Estimate, Observed
from ...contract.parameters import Parameters
from .. import naive, vcf_exchange
from ..panel_files import link_panel
from . import program
from .bref3 import write_bref3
from .parameters import Beagle, values_of
from .windows import windows_to_try

BINARY = ("5.4",)  # the versions that are known to give the same from bref3 as from a VCF


def impute(observed: Observed, rng: np.random.Generator, parameters: Beagle) -> Estimate:
    """Have Beagle fill and phase the targets on one chromosome. A panel must be complete and phased.

    Under `window = "auto"`, a window that Beagle fails on is followed by one that holds the whole chromosome.
    """
    if observed.panel is not None and observed.panel.min() == MISSING:
        raise TaskError("the panel has missing calls, on which Beagle hangs")
    if len(observed.position) == 1:
        return _impute_lone_marker(observed, rng)
    jar = program.find(parameters)
    values = values_of(parameters, jar.version)
    seed = int(rng.integers(2**31))
    if values.get("window") != "auto":
        return _run(observed, jar, values, seed)
    *narrower, whole = windows_to_try(observed.cm, observed.typed, values["overlap"])
    for window in narrower:
        with suppress(program.BadWindow):
            return replace(_run(observed, jar, values | {"window": window}, seed), chosen={"window": window})
    return replace(_run(observed, jar, values | {"window": whole}, seed), chosen={"window": whole})


def uses_reads(parameters: Beagle) -> bool:
    """Tell whether a setting imputes from likelihoods, as only Beagle 4.1 does here."""
    return bool(values_of(parameters, program.find(parameters).version).get("gl"))


def _impute_lone_marker(observed: Observed, rng: np.random.Generator) -> Estimate:
    """Give each missing call the commonest genotype. Beagle refuses a chromosome of one marker, such as a scaffold."""
    estimate = naive.major(observed, rng, Parameters())
    return replace(estimate, haplotypes=unphased_genotype(estimate.calls))


def _run(observed: Observed, jar: Program, values: Mapping[str, Any], seed: int) -> Estimate:
    with TemporaryDirectory(prefix="beagle-") as name:
        folder = Path(name)
        if jar.version == "3.3":
            from . import text_files  # brings pandas

            program.run(jar, values, folder, text_files.write_inputs(folder, observed), seed)
            return text_files.read_output(folder, observed)
        log = program.run(jar, values, folder, write_inputs(folder, observed, binary=jar.version in BINARY), seed)
        try:
            return vcf_exchange.read_vcf(folder / "imputed.vcf.gz", observed, "Beagle")
        except vcf_exchange.MarkersLost as error:
            raise program.BadWindow(str(error), log) from None
        except TaskError as error:
            raise TaskError(str(error), log) from None


def write_inputs(folder: Path, observed: Observed, *, binary: bool = False) -> dict[str, str]:
    """Write the targets, the map and any panel into `folder`. Return the files' names, by Beagle's argument."""
    position, typed = vcf_exchange.distinct_positions(observed.position), observed.typed
    reads = observed.reads
    if reads is not None:  # from likelihoods, it imputes only the markers of the targets' file
        typed = np.ones_like(typed)
    files = {"gt" if reads is None else "gl": "targets.vcf", "map": "markers.map", "out": "imputed"}
    # Untyped markers stay out of the target file: as rows of missing calls, they are imputed worse.
    targets = unphased_genotype(observed.calls[typed])
    samples = vcf_exchange.names("target", observed.calls.shape[1])
    vcf_exchange.write_vcf(folder / "targets.vcf", position[typed], targets, samples, phased=False, reads=reads)
    vcf_exchange.write_map(folder / files["map"], position, observed.cm)
    if observed.panel is not None:
        files["ref"] = "panel.bref3" if binary else "panel.vcf"
        panel, samples = observed.panel, vcf_exchange.names("panel", observed.panel.shape[1])
        if binary:
            write = partial(write_bref3, position=position, panel=panel, samples=samples)
            link_panel(folder / files["ref"], position, panel, "bref3", write)
        else:
            vcf_exchange.write_vcf(folder / files["ref"], position, panel, samples, phased=True)
    return files
