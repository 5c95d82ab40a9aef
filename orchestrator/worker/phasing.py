"""Phasing and writing a chromosome of a user's file. This is what runs in a worker's task process."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...experiments.applying.phasing import Chromosome, Found, Phasing, phase_chromosome, phased_records
from ...experiments.contract.observed import Observed
from ...experiments.contract.seeds import named_rng
from ...storage.disk.pickles import load
from ...storage.formats.writers.table import OutputFormat
from .applying import new_name
from .meter import Cost, metered
from .parcels import Shared
from .replies import Fault, fault_of
from .tasks import check_program


@dataclass(frozen=True)
class PhasingOrder(Shared):
    """What a worker must know to phase and write any chromosome."""

    method: Phasing
    key: str  # of that setting
    seed: int
    timeout: float  # for each region
    output: OutputFormat


@dataclass(frozen=True)
class PhasedPart:
    """One chromosome's share of the output. The lists are those of `Haplotypes`."""

    paths: list[Path]
    counts: NDArray[np.int64]  # (COUNTS, samples)
    frequencies: list[tuple]
    declined: list[str]
    uncounted: list[str]


def phase_saved(order: PhasingOrder, saved: Path) -> PhasedPart | Fault:
    """Phase the chromosome that the driver saved, and write its records beside it."""
    check_program(order.method, order.key)
    work: Chromosome = load(saved)

    def run(method: Phasing, observed: Observed, first_row: int) -> Found:
        with metered(Cost(), order.timeout):
            return method.run(observed, named_rng(order.seed, "apply", work.part.chromosome, first_row))

    try:
        found = phase_chromosome(work, order.method, run)
    except Exception as error:
        return fault_of(error)
    paths, counts = [], []
    for records, own_counts in phased_records(work, found):
        paths.append(new_name(saved))
        order.output.write_part(paths[-1], records, {})
        counts.append(own_counts)
    return PhasedPart(paths, np.sum(counts, axis=0), found.frequencies, found.declined, found.uncounted)
