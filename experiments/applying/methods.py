"""Which imputer does what, where the user's setting cannot do all that the targets need."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from ...storage.errors import InputError
from ...storage.genotypes import UNPLACED
from ...storage.messages import note
from ..contract.algorithm import Method
from ..contract.situation import Resource, Situation
from ..imputation.imputers import IMPUTERS
from ..imputation.stages import Imputing, needs_phase
from ..studies.imputation.study import IMPUTATION
from .herd import Herd
from .parts import OutputPart
from .rounds import plan_rounds


@dataclass(frozen=True)
class Methods:
    """The imputers of one job."""

    lift: Imputing  # the user's setting
    fill: Imputing  # for samples that learn from each other; the same, unless it needs a panel

    @property
    def fills_as_it_phases(self) -> bool:
        """Whether `fill` is the very program that phases a panel for `lift`."""
        phaser = self.lift.preparation()
        return phaser is not None and (phaser.name, phaser.changes()) == (self.fill.name, self.fill.changes())


def default_method(*, has_positions: bool) -> Imputing:
    """Give the built-in imputer, or the best one that needs no positions, at its defaults."""
    name = "hmm" if has_positions else "ld_knn"
    return Method(name, IMPUTERS[name], IMPUTERS[name].parameters())


def as_imputer(method: Method[object, object]) -> Imputing:
    """Give a setting of the imputation study its type back. The registry of studies knows only a general one."""
    return cast(Imputing, method)


def is_naive(method: Imputing) -> bool:
    """Tell whether a setting imputes by allele frequency, so that whoever applies it has asked for no better."""
    return method.name in IMPUTATION.baselines


def wants_second_opinion(method: Imputing) -> bool:
    """Tell whether a setting is another program for haplotypes, beside whose work a glance of `hmm` costs little."""
    return needs_phase(method) and method.name != "hmm"


def methods_for(method: Imputing, herd: Herd, parts: Sequence[OutputPart]) -> Methods:
    """Hold a setting against what the targets need. Raises InputError if it cannot serve."""
    if not any(part.imputed for part in parts):
        raise InputError(f"{method.name} needs positions, which the markers lack; give them a map, or use ld_knn")
    if herd.truth.haploid and "haploid" not in method.algorithm.accepts:
        raise InputError(f"{method.name} does not accept haploid genotypes, which the population has")

    n_wanted = len(herd.written)
    chromosomes = (herd.typed_in(part) for part in parts if part.imputed)
    rounds = [one for typed in chromosomes for one in plan_rounds(typed, herd.imputed_as(typed), n_wanted)]
    given: list[Resource] = ["positions", "pedigree"] if herd.pedigree else ["positions"]
    if herd.n_sequenced:
        given.append("reads")
    if not _can_serve(method, *given, "panel", "gaps") and _can_serve(method, *given, "panel", "gaps", "pedigree"):
        raise InputError(f"{method.name} needs a pedigree that relates the samples; give --pedigree")
    if any(len(one.lifted) for one in rounds) and not _can_serve(method, *given, "panel"):
        raise InputError(f"{method.name} only fills missing calls, and the targets lack whole markers")
    if _can_serve(method, *given, "gaps"):
        return Methods(method, method)
    fallback = default_method(has_positions=list(herd.truth.chromosomes) != [UNPLACED])
    if any(one.reference[0] < n_wanted for one in rounds):
        note(f"{method.name} only lifts a chip from a panel, so {fallback.name} fills the densely typed samples.")
    return Methods(method, fallback)


def _can_serve(method: Imputing, *resources: Resource) -> bool:
    """Tell whether a method runs where it has these resources."""
    situation = Situation(provides=frozenset(resources))
    try:
        if method.algorithm.review:
            method.algorithm.review(method.parameters, situation)
    except InputError:
        return False
    return situation.provides.issuperset(method.algorithm.needs)
