"""Imputing through families, with the population's haplotypes wherever relatives are silent."""

import numpy as np
from numpy.typing import NDArray

from ....contract.observed import Estimate, Observed
from .members import gather_members
from .passes import phase_ancestors, revise_ancestors, trace_childless
from .population import FromPopulation, impute_founders, set_ancestors, set_switches, with_suggestions
from .tree import Tree, estimate_inbreeding, new_tree, with_fitted_rates


def through_families(
    observed: Observed, from_population: FromPopulation, rng: np.random.Generator
) -> tuple[Estimate, NDArray[np.float64]]:
    """Do what `from_population` does, with the help of the pedigree."""
    if (members := gather_members(observed)) is None:
        return from_population(observed)
    tree = phased(new_tree(members, *impute_founders(members, from_population)), rng)
    if observed.panel is not None:
        tree = with_suggestions(tree, from_population)
    revise_ancestors(tree)
    trace_childless(tree)
    return tree.estimate, tree.variance


def phased(tree: Tree, rng: np.random.Generator) -> Tree:
    """Give a new tree's ancestors their haplotypes, and fit its rates."""
    set_ancestors(tree)
    set_switches(tree, rng)
    estimate_inbreeding(tree)
    phase_ancestors(tree)
    return with_fitted_rates(tree, rng)
