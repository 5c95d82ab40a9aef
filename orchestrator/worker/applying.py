"""Imputing a stretch of a user's targets, and later writing it. This is what runs in a worker's task process."""

import uuid
from collections.abc import Callable, Generator, Hashable, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...experiments.applying.checking.findings import Route, Sketch, sketch
from ...experiments.applying.checking.verdicts import Verdicts
from ...experiments.applying.delivering import deliver, with_given_fields
from ...experiments.applying.herd import Herd
from ...experiments.applying.imputing import Piece, impute_stretch
from ...experiments.applying.info import INFO
from ...experiments.applying.methods import Methods
from ...experiments.applying.runner import Runner
from ...experiments.applying.seams import Ends
from ...experiments.applying.sheet import Policy, Tallies
from ...experiments.applying.stretches import Stretch
from ...experiments.contract.seeds import named_rng
from ...storage.disk.pickles import load, save
from ...storage.formats.writers.table import OutputFormat
from ...storage.genotypes import Genotypes
from .meter import Cost, announce, clock, metered
from .parcels import Shared
from .replies import Fault, fault_of
from .tasks import check_program

T = TypeVar("T")


@dataclass(frozen=True)
class Order(Shared):
    """What a worker must know to impute and write any stretch of the targets."""

    herd: Herd
    methods: Methods
    key: str  # of the user's setting
    seed: int
    timeout: float  # for each run of an imputer
    output: OutputFormat


@dataclass(frozen=True)
class Imputed:
    """A stretch that is imputed, and waits in files to be written."""

    pieces: Path
    sketched: Path
    ends: dict[Route, Ends]
    n_calls: NDArray[np.int64]  # that each sample of the output has
    imputing_seconds: float
    checking_seconds: float

    def sketches(self) -> list[Sketch]:
        """Read what the check found."""
        return load(self.sketched)


@dataclass(frozen=True)
class Written:
    """One stretch's share of the output."""

    paths: list[Path]
    tallies: Tallies
    poor_markers: Genotypes
    checking_seconds: float


@dataclass
class Results(Generic[T]):
    """What came of some stretches, by their numbers."""

    done: dict[int, T] = field(default_factory=dict)
    faults: dict[int, Fault] = field(default_factory=dict)


def in_turn(functions: Mapping[int, Callable[[], T | Fault]], needs: Mapping[str, object]) -> Results[T]:
    """Call each stretch's function."""
    results = Results[T]()
    for turn, (number, function) in enumerate(functions.items()):
        announce(turn)
        if isinstance(result := function(), Fault):
            results.faults[number] = result
        else:
            results.done[number] = result
    return results


def impute_saved(order: Order, saved: Path) -> Imputed | Fault:
    """Impute and check the stretch that the driver saved, and save the outcome beside it."""
    check_program(order.methods.lift, order.key)
    stretch: Stretch = load(saved)
    part = stretch.part
    shared = None if stretch.frame is None else _shared(saved.parent, part.chromosome, stretch.section)
    whole, checking = Cost(), Cost()

    def run(function: Callable[[np.random.Generator], T]) -> T:
        # Every run gets the same seed, so that what is delivered does not depend on how much is checked.
        with metered(Cost(), order.timeout):
            return function(named_rng(order.seed, "apply", part.chromosome))

    seed = int(named_rng(order.seed, "check", part.chromosome).integers(2**63))
    runner = Runner(order.methods, run, partial(_counting, checking), seed)
    try:
        with _counting(whole):
            outcome = impute_stretch(order.herd, stretch, runner, shared)
    except Exception as error:
        return fault_of(error)
    sketches = [
        sketch(piece.findings, stretch.share, stretch.share_of_genome)
        for piece in outcome.pieces
        if isinstance(piece, Piece)
    ]
    return Imputed(
        save(outcome.pieces, new_name(saved)),
        save(sketches, new_name(saved)),
        {piece.route: piece.ends for piece in outcome.pieces},
        outcome.n_calls,
        whole.cpu - checking.cpu,
        checking.cpu,
    )


def write_saved(
    order: Order, verdicts: Verdicts, policy: Policy, pieces: Path, turns: Mapping[Route, NDArray], saved: Path
) -> Written:
    """Write a stretch's records beside it. `pieces` is what `impute_saved` saved."""
    stretch: Stretch = load(saved)
    checking = Cost()
    delivered = deliver(order.herd, stretch.part, load(pieces), turns, verdicts, policy, partial(_counting, checking))
    paths = []
    for block in with_given_fields(order.herd, stretch.part, delivered.genotypes):
        paths.append(new_name(saved))
        order.output.write_part(paths[-1], block, INFO)
    return Written(paths, delivered.tallies, delivered.poor_markers, checking.cpu)


@lru_cache(maxsize=1)
def _shared(folder: Path, chromosome: str, section: int) -> dict[Hashable, object]:
    """Give the place for the work that a section's stretches share. This process keeps the latest."""
    return {}


@contextmanager
def _counting(cost: Cost) -> Generator[None]:
    """Add the CPU time spent inside to `cost`, once even where this is nested."""
    before, start = cost.cpu, clock().cpu
    yield
    cost.cpu = before + clock().cpu - start


def new_name(beside: Path) -> Path:
    """Name a file that no other try of the same work writes."""
    return beside.with_suffix(f".{uuid.uuid4().hex}.part")  # a worker that was given up for dead may still write
