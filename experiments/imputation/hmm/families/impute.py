"""Imputing through families, with the population's haplotypes wherever relatives are silent."""

import numpy as np
from numpy.typing import NDArray

from ....contract.observed import Estimate, Observed
from ..cohort import count_alleles
from ..model import working_map
from .members import gather_members
from .passes import Sheet, phase_ancestors, revise_ancestors, trace_targets
from .population import FromPopulation, impute_founders, set_ancestors, set_switches, with_suggestions
from .tree import estimate_inbreeding, new_tree, with_fitted_rates

LEAST_FROM_POPULATION = 0.01  # the share of a gamete from which the panel is asked about it


def through_families(
    observed: Observed, from_population: FromPopulation, rng: np.random.Generator
) -> tuple[Estimate, NDArray[np.float64]]:
    """Do what `from_population` does, with the help of the pedigree."""
    panel = np.empty((len(observed.calls), 0), np.int8) if observed.panel is None else observed.panel
    ones, alleles = count_alleles(observed.calls, panel.reshape(len(panel), -1))
    frequency = (ones + 0.5) / (alleles + 1)
    if (members := gather_members(observed, frequency)) is None:
        return from_population(observed)

    estimate, variance = impute_founders(members, from_population)
    tree = new_tree(members, estimate, working_map(observed.cm), frequency)
    set_ancestors(tree)
    set_switches(tree, rng)
    estimate_inbreeding(tree)
    phase_ancestors(tree)
    tree = with_fitted_rates(tree, rng)

    sheet = Sheet(np.zeros_like(variance), np.zeros((members.n_targets, 2), np.float32))
    childless = np.setdiff1d(members.traced_targets, members.revised)
    revise_ancestors(tree, members.revised, sheet)
    trace_targets(tree, childless, sheet)

    is_asked = sheet.from_population > LEAST_FROM_POPULATION
    if observed.panel is not None and is_asked.any():
        tree = with_suggestions(tree, is_asked, from_population)
        sheet.variance[:] = 0
        on_chip = members.revised[members.is_traced[members.revised] & (members.revised < members.n_targets)]
        revise_ancestors(tree, on_chip, sheet)
        trace_targets(tree, childless, sheet)
    return estimate, variance + sheet.variance
