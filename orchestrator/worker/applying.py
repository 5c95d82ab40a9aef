"""Imputing one chromosome of a user's targets, and later writing it. This is what runs in a worker's task process."""

import pickle
import uuid
from collections.abc import Callable, Generator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...experiments.applying.checking.findings import Sketch, sketch
from ...experiments.applying.checking.verdicts import Verdicts
from ...experiments.applying.delivering import Policy, Tallies, deliver
from ...experiments.applying.herd import Herd
from ...experiments.applying.imputing import Runner, impute_part
from ...experiments.applying.info import INFO
from ...experiments.applying.methods import Methods
from ...experiments.applying.parts import OutputPart
from ...experiments.contract.seeds import named_rng
from ...storage.formats.writers.table import OutputFormat
from ...storage.genotypes import Genotypes
from .meter import Cost, clock, metered
from .parcels import Shared
from .replies import Fault, fault_of
from .tasks import check_program

T = TypeVar("T")


@dataclass(frozen=True)
class Order(Shared):
    """What a worker must know to impute and write any chromosome of the targets."""

    herd: Herd
    methods: Methods
    key: str  # of the user's setting
    seed: int
    timeout: float  # for each run of an imputer
    genome: int  # the markers that are imputed on all chromosomes
    output: OutputFormat


@dataclass(frozen=True)
class Imputed:
    """A chromosome that is imputed, and waits in files to be written."""

    chromosome: str
    pieces: Path
    sketched: Path
    n_calls: NDArray[np.int64]  # that each sample of the output has
    imputing_seconds: float
    checking_seconds: float

    def sketches(self) -> list[Sketch]:
        """Read what the check found."""
        return _load(self.sketched)


@dataclass(frozen=True)
class Written:
    """One chromosome's share of the output."""

    path: Path
    tallies: Tallies
    poor_markers: Genotypes
    checking_seconds: float


def impute_chromosome(order: Order, saved_part: Path, needs: Mapping[str, object]) -> Imputed | Fault:
    """Impute and check the part that the driver saved, and save the outcome beside it."""
    check_program(order.methods.lift, order.key)
    part: OutputPart = _load(saved_part)
    whole, checking = Cost(), Cost()

    def run(function: Callable[[np.random.Generator], T]) -> T:
        # Every run gets the same seed, so that what is delivered does not depend on how much is checked.
        with metered(Cost(), order.timeout):
            return function(named_rng(order.seed, "apply", part.chromosome))

    runner = Runner(order.methods, run, partial(_counting, checking), named_rng(order.seed, "check", part.chromosome))
    try:
        with _counting(whole):
            outcome = impute_part(order.herd, part, runner, order.genome)
    except Exception as error:
        return fault_of(error)
    return Imputed(
        part.chromosome,
        _save(outcome.pieces, saved_part),
        _save([sketch(piece.findings) for piece in outcome.pieces], saved_part),
        outcome.n_calls,
        whole.cpu - checking.cpu,
        checking.cpu,
    )


def write_chromosome(
    order: Order,
    verdicts: Verdicts,
    policy: Policy,
    pieces: Path,
    saved_part: Path,
    needs: Mapping[str, object],
) -> Written:
    """Write a part's records beside it. `pieces` is what `impute_chromosome` saved."""
    part: OutputPart = _load(saved_part)
    checking = Cost()
    delivered = deliver(order.herd, part, _load(pieces), verdicts, policy, partial(_counting, checking))
    path = _new_name(saved_part)
    order.output.write_part(path, delivered.genotypes, INFO)
    return Written(path, delivered.tallies, delivered.poor_markers, checking.cpu)


@contextmanager
def _counting(cost: Cost) -> Generator[None]:
    """Add the CPU time spent inside to `cost`, once even where this is nested."""
    before, start = cost.cpu, clock().cpu
    yield
    cost.cpu = before + clock().cpu - start


def _new_name(beside: Path) -> Path:
    return beside.with_suffix(f".{uuid.uuid4().hex}.part")  # a worker that was given up for dead may still write


def _save(value: object, beside: Path) -> Path:
    path = _new_name(beside)
    with path.open("wb") as file:
        pickle.dump(value, file, protocol=5)
    return path


def _load(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)
