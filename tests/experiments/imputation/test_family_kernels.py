"""Small families, against sums over every way in which their meioses can have gone."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from imputesweep.experiments.contract.observed import Observed
from imputesweep.experiments.imputation.hmm.families.inheritance import Rates
from imputesweep.experiments.imputation.hmm.families.members import gather_members
from imputesweep.experiments.imputation.hmm.families.offspring import add_votes, mend_phase
from imputesweep.experiments.imputation.hmm.families.pairs import find_gametes
from imputesweep.experiments.imputation.hmm.families.passes import trace_childless
from imputesweep.experiments.imputation.hmm.families.population import impute_founders, set_ancestors
from imputesweep.experiments.imputation.hmm.families.tree import new_tree

CM = np.array([0.0, 4, 20, 27, 60])
CROSSING = (1 - np.exp(-2 * np.diff(CM) / 100)) / 2  # Haldane
STRANDS = np.array(list(product((0, 1), repeat=len(CM))))  # the haplotype that a gamete has at each marker
MARKERS = np.arange(len(CM))
ERR = 0.01
# The chance of each call (rows, the last for a missing one) for each true count.
CALLED = np.array(
    [[1 - 2.25 * ERR, ERR, ERR / 4], [2 * ERR, 1 - 2 * ERR, 2 * ERR], [ERR / 4, ERR, 1 - 2.25 * ERR], [1, 1, 1]]
)


def chances_of_strands(crossing=CROSSING):
    return np.where(np.diff(STRANDS) != 0, crossing, 1 - crossing).prod(axis=1) / 2


def enumerated(sire, dam, calls, kind):
    """The dosages and the likelihood of an offspring, whose parents have these (markers, 2) alleles."""
    sums, total = np.zeros(len(CM)), 0
    for (one, by_sire), (other, by_dam) in product(zip(STRANDS, chances_of_strands(), strict=True), repeat=2):
        p, q = np.clip([sire[MARKERS, one], dam[MARKERS, other]], ERR, 1 - ERR)
        counts = np.array([(1 - p) * (1 - q), p * (1 - q) + q * (1 - p), p * q])
        if kind != "cross":  # one allele counts twice
            counts = np.where((one == other) | (kind == "son on X"), [1 - q, 0 * q, q], counts)
        counts *= CALLED[calls].T
        chance = by_sire * by_dam * counts.sum(axis=0).prod()
        sums += chance * (np.arange(3) @ counts) / counts.sum(axis=0)
        total += chance
    return sums / total, total


@pytest.mark.parametrize("kind", ["cross", "selfing", "son on X"])
@pytest.mark.parametrize("seed", range(4))
def test_posteriors_equal_exact_enumeration(kind, seed):
    rng, n = np.random.default_rng(seed), 3
    parents = rng.integers(2, size=(len(CM), 2, 2), dtype=np.int8)
    parents[[0, 3]] = [0, 1]  # so that neither is taken for a line
    calls = rng.choice(np.int8([0, 2] if kind == "son on X" else [0, 1, 2]), (len(CM), n))
    calls[rng.random(calls.shape) < 0.5] = -1
    sire = 1 if kind == "selfing" else 0
    observed = Observed(
        MARKERS,
        CM,
        calls,
        np.ones(len(CM), bool),
        parents,
        ploidy=np.ones_like(calls) if kind == "son on X" else None,
        pedigree=np.int32([[-1, -1], [-1, -1], *[[sire, 1]] * n]),
        pedigree_row=np.arange(2, 2 + n, dtype=np.int32),
        panel_pedigree_row=np.int32([0, 1]),
    )
    members = gather_members(observed)
    tree = replace(new_tree(members, *impute_founders(members, None)), rates=Rates(err=ERR, escape=0.0))
    tree.model.morgans[:] = CM / 100
    tree.model.inbreeding[:n] = 0 if kind == "selfing" else -1
    set_ancestors(tree)
    trace_childless(tree)

    dosages, likelihoods = zip(
        *(enumerated(parents[:, sire], parents[:, 1], own, kind) for own in calls.T), strict=True
    )
    assert tree.estimate.dosage == pytest.approx(np.where(calls < 0, np.transpose(dosages), calls), abs=1e-3)
    found = find_gametes(tree.model, tree.rates, tree.calls_of(np.arange(n)), np.zeros(n, np.intp), tree.room)
    assert found.log_likelihood == pytest.approx(np.log(likelihoods).sum(), abs=0.02)


def likelihood_of(haplotypes, gametes, crossing=CROSSING):
    """Of all offspring, whose parent has these (2, markers) alleles."""
    passed = haplotypes[STRANDS, MARKERS]
    return np.prod([chances_of_strands(crossing) @ np.where(passed, one, 1 - one).prod(axis=1) for one in gametes])


@pytest.mark.parametrize("seed", range(4))
def test_what_offspring_say_of_a_parents_alleles_equals_exact_enumeration(seed):
    rng = np.random.default_rng(seed)
    haplotypes, gametes = rng.integers(2, size=(2, len(CM))), rng.choice([0.05, 0.3, 0.5, 0.9], (3, len(CM)))
    votes = np.ones((4, len(CM)), np.float32)
    add_votes(haplotypes.astype(np.float32), gametes.astype(np.float32), 2 * CM / 100, votes)
    for marker in MARKERS:
        exact = np.array(
            [
                likelihood_of(np.where(marker == MARKERS, [[first], [second]], haplotypes), gametes)
                for first, second in product((0, 1), repeat=2)
            ]
        )
        assert votes[:, marker] / votes[:, marker].sum() == pytest.approx(exact / exact.sum(), abs=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_offspring_give_a_parent_the_likeliest_of_all_phases(seed):
    rng, crossing = np.random.default_rng(seed), CROSSING / 4
    true, given = STRANDS[rng.integers(len(STRANDS), size=2)]
    strands = STRANDS[rng.choice(len(STRANDS), 6, p=chances_of_strands(crossing))]
    gametes = np.where(true ^ strands, 0.98, 0.02)
    haplotypes, switches = np.float32([given, 1 - given]), np.float32(MARKERS / 2)
    prior = chances_of_strands(np.full(len(crossing), (1 - np.exp(-0.5)) / 2))
    mend_phase(haplotypes, switches, np.float32(gametes), np.append(0, np.cumsum(-np.log1p(-2 * crossing))))

    exact = prior * [likelihood_of(np.array([given ^ turn, 1 - given ^ turn]), gametes, crossing) for turn in STRANDS]
    assert np.abs(np.diff(haplotypes[0])).tolist() == np.abs(np.diff(given ^ STRANDS[exact.argmax()])).tolist()
