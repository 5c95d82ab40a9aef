"""Phasing a panel, or targets, for an algorithm that needs haplotypes. Phasing a panel is an imputer's preparation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ...storage.genotypes import allele_counts
from ..contract.algorithm import Algorithm, Method
from ..contract.observed import Estimate, Observed
from ..contract.parameters import Parameters
from ..designs.known_phase import anchors_of, turned
from . import beagle, hmm
from .beagle.parameters import Beagle
from .beagle.program import find as find_beagle
from .ploidy import within_ploidy

P = TypeVar("P", bound=Parameters)


@dataclass(frozen=True)
class PhasedPanel:
    """A complete, phased panel. Its alleles are bits, since they travel between workers."""

    bits: NDArray[np.uint8]

    def into(self, observed: Observed) -> Observed:
        """Return `observed` with this panel in place of the one that it was made from."""
        assert observed.panel is not None
        alleles = np.unpackbits(self.bits, count=observed.panel.size).view(np.int8)
        return replace(observed, panel=alleles.reshape(observed.panel.shape), panel_phased=None)


def phase_panel(
    imputer: Callable[[Observed, np.random.Generator, P], Estimate],
    observed: Observed,
    rng: np.random.Generator,
    parameters: P,
) -> PhasedPanel:
    """Have `imputer` phase the panel and fill its gaps, without the targets. Phase that is known stays."""
    assert observed.panel is not None
    calls = allele_counts(observed.panel)
    anchors = None if observed.panel_phased is None else anchors_of(calls, observed.panel_phased)
    if anchors is not None and (anchors | (calls == 0) | (calls == 2)).all():
        return PhasedPanel(np.packbits(observed.panel))  # the population's gaps are in other samples or chromosomes

    ploidy = observed.panel_ploidy
    if ploidy is not None:  # a sample that has any of the chromosome stays in the panel, which must be complete
        ploidy = np.where((ploidy == 0) & ploidy.any(axis=0), np.int8(1), ploidy)
    alone = Observed(observed.position, observed.cm, calls, np.ones_like(observed.typed), ploidy=ploidy)
    alone = replace(alone, pedigree=observed.pedigree, pedigree_row=observed.panel_pedigree_row)
    haplotypes = within_ploidy(lambda shown: imputer(shown, rng, parameters), alone).haplotypes
    assert haplotypes is not None
    if anchors is not None:
        haplotypes = turned(haplotypes, observed.panel, anchors)
    return PhasedPanel(np.packbits(haplotypes))


PHASERS: Mapping[str, Algorithm[Observed, PhasedPanel]] = {
    "beagle": Algorithm(partial(phase_panel, beagle.impute), Beagle, program=find_beagle),
    "hmm": Algorithm(partial(phase_panel, hmm.impute), hmm.Hmm, hmm.REVISION, uses_pedigree=hmm.uses_pedigree),
}


class BeagleWithPhaser(Beagle):
    """Beagle's parameters, and the choice of what phases its panel."""

    phaser: Literal["beagle", "hmm"] = Field(default="beagle", description="what phases a panel that needs it")


class WithPhaser(Parameters):
    """The base of the parameters of a program that cannot phase."""

    phaser: Literal["hmm", "beagle"] = Field(default="hmm", description="what phases for a program that does not")


def phased_by_hmm(parameters: Parameters) -> Method[Observed, PhasedPanel]:
    """Name the preparation in which `hmm`, at its defaults, phases the panel. It ignores a pedigree if `hmm` does."""
    pedigree = parameters.pedigree if isinstance(parameters, hmm.Hmm) else True
    return Method("hmm", PHASERS["hmm"], hmm.Hmm(pedigree=pedigree))


def phased_as_asked(parameters: BeagleWithPhaser | WithPhaser) -> Method[Observed, PhasedPanel]:
    """Name the preparation that the parameter `phaser` asks for."""
    if parameters.phaser == "hmm":
        return phased_by_hmm(parameters)
    jar = parameters.jar if isinstance(parameters, Beagle) else None
    return Method("beagle", PHASERS["beagle"], Beagle(jar=jar))


def phase_targets(observed: Observed, rng: np.random.Generator, parameters: WithPhaser) -> Estimate:
    """Phase the targets at the typed markers, with the panel's help. This also fills their missing calls."""
    typed = observed.typed
    reference = None if observed.panel is None else observed.panel[typed]
    chip = Observed(observed.position[typed], observed.cm[typed], observed.calls[typed], typed[typed], reference)
    if parameters.phaser == "hmm":
        return hmm.impute(chip, rng, hmm.Hmm())
    return beagle.impute(chip, rng, Beagle())
