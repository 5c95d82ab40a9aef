"""What a scenario gives an algorithm to work with. `check` holds this against what each algorithm declares."""

from dataclasses import dataclass
from typing import Literal

# What a scenario may provide, and an algorithm may need:
#   positions  every marker has its place on a chromosome
#   panel      reference samples that have every marker
#   gaps       the calls that are scored are single ones, at markers that the targets are typed for
#   pedigree   some samples are related through known parents
#   reads      the targets' calls rest on few reads, which come with them
Resource = Literal["positions", "panel", "gaps", "pedigree", "reads"]

# What a population's genotypes may be, and an algorithm may accept. Haploid calls are shown as homozygotes.
Kind = Literal["haploid", "diploid", "polyploid", "biallelic", "multiallelic"]
USUAL_KINDS: frozenset[Kind] = frozenset(["haploid", "diploid", "biallelic"])


@dataclass(frozen=True)
class MapFacts:
    """What a scenario's genetic map is like, for advice on programs that work in windows."""

    mapped: bool  # it is not simply 1 cM per Mb
    most_markers: int  # on a chromosome
    longest_cm: float


@dataclass(frozen=True)
class Situation:
    """A scenario as an algorithm's author may reason about it, with no knowledge of masks."""

    provides: frozenset[Resource] = frozenset()
    kinds: frozenset[Kind] = frozenset()
    prepared: bool = False  # an algorithm's preparation runs here, as where the panel needs phasing
    map: MapFacts | None = None  # None where algorithms do not work along a map
