"""The haplotype-frequency methods, each against a slow calculation that shares no code with it."""

from collections import Counter
from itertools import combinations_with_replacement, product

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import gammaln, softmax

from campaigns import mosaics
from imputesweep.experiments.contract.errors import TaskError
from imputesweep.experiments.contract.observed import Observed
from imputesweep.experiments.phasing import gibbs
from imputesweep.experiments.phasing.pairs import every_pair
from imputesweep.experiments.studies.phasing.study import PHASING
from imputesweep.storage.genotypes import allele_counts

METHODS = ["em", "pl_em", "ee", "gibbs_dirichlet", "gibbs_coalescent"]


def run(name, calls, **parameters):
    calls, algorithm = np.int8(calls), PHASING.algorithms[name]
    observed = Observed(np.arange(len(calls)), np.zeros(len(calls)), calls, np.ones(len(calls), bool))
    return algorithm.run(observed, np.random.default_rng(0), algorithm.parameters(**parameters))


def ordered_pairs(genotypes):
    """All that fit one individual, with each haplotype as the number that its alleles spell."""
    haplotypes = list(enumerate(product((0, 1), repeat=len(genotypes))))
    return [
        (i, j)
        for (i, a), (j, b) in product(haplotypes, repeat=2)
        if all(g in (-1, x + y) for g, x, y in zip(genotypes, a, b, strict=True))
    ]


def numbers(pairs):
    return pairs.haplotypes @ 2 ** np.arange(pairs.haplotypes.shape[1])[::-1]


def posteriors(pairs):
    members = np.sort(numbers(pairs)[pairs.members]).tolist()
    return {(i, *pair): chance for i, pair, chance in zip(pairs.owner.tolist(), members, pairs.chance, strict=True)}


def log_likelihood(calls):
    fits = np.zeros((calls.shape[1], 2 ** len(calls), 2 ** len(calls)))
    for i, genotypes in enumerate(calls.T):
        fits[i][*np.transpose(ordered_pairs(genotypes))] = 1
    return lambda frequency: np.log(np.einsum("iab,...a,...b->...i", fits, frequency, frequency) + 1e-300)


def frequencies(pairs):
    return np.bincount(numbers(pairs), pairs.frequencies(), 2 ** pairs.haplotypes.shape[1])


def test_every_pair_is_listed_once():
    calls = np.int8(list(product((-1, 0, 1, 2), repeat=3))).T
    pairs = every_pair(calls)
    expected = {(i, *sorted(pair)) for i, genotypes in enumerate(calls.T) for pair in ordered_pairs(genotypes)}
    assert set(posteriors(pairs)) == expected
    assert len(pairs.owner) == len(expected)


@pytest.mark.parametrize("seed", range(6))
def test_em_finds_the_maximum(seed):
    calls = np.random.default_rng(seed).choice([-1, 0, 1, 2], (3, 9), p=[0.1, 0.2, 0.5, 0.2])
    of = log_likelihood(calls)
    # Every way to share 10 tenths among the 8 haplotypes, and the best few polished.
    grid = np.array([np.bincount(shares, minlength=8) for shares in combinations_with_replacement(range(8), 10)]) / 10
    starts = grid[np.argsort(of(grid).sum(axis=1))[-4:]]
    best = max(-minimize(lambda x: -of(softmax(x)).sum(), np.log(start + 1e-3)).fun for start in starts)
    assert of(frequencies(run("em", calls).pairs)).sum() == pytest.approx(best, abs=1e-3)


TINY = np.array([[1, 1, 1], [1, 1, 0], [0, -1, 1], [2, 2, 2], [0, 0, 0]]).T


def marginals(states, chances):
    total = Counter()
    for state, chance in zip(states, chances, strict=True):
        total.update({(i, *sorted(pair)): chance for i, pair in enumerate(state)})
    return dict(total)


def test_the_dirichlet_sampler_matches_the_enumerated_posterior():
    states = list(product(*map(ordered_pairs, TINY.T)))
    chances = softmax([gammaln(np.bincount(np.ravel(state), minlength=8) + 0.3).sum() for state in states])
    sampled = run("gibbs_dirichlet", TINY, pseudocount=0.3, sweeps=4000).pairs
    assert posteriors(sampled) == pytest.approx(marginals(states, chances), abs=0.01)


def conditional(genotypes, others):
    """Stephens and Donnelly's, by summing the geometric series of the mutation matrix over all 8 haplotypes."""
    n = len(others)
    theta = 3 / sum(1 / i for i in range(1, n + 2))
    mutation = (np.bitwise_count(np.arange(8)[:, None] ^ np.arange(8)) == 1) / 3
    becomes = n / (n + theta) * np.linalg.inv(np.eye(8) - theta / (n + theta) * mutation)
    chances = Counter()
    for a, b in ordered_pairs(genotypes):
        chances[min(a, b), max(a, b)] += becomes[others, a].sum() * becomes[[*others, a], b].sum()
    return {pair: chance / chances.total() for pair, chance in chances.items()}


def test_the_coalescent_sampler_matches_the_enumerated_conditional():
    calls = np.array([[1, -1, 1], [2, 2, 2], [0, 0, 1], [0, 2, 0]]).T
    found = {key[1:]: p for key, p in posteriors(run("gibbs_coalescent", calls).pairs).items() if key[0] == 0}
    assert found == pytest.approx(conditional(calls[:, 0], [7, 7, 0, 1, 2, 2]), rel=1e-6)


def test_the_coalescent_sampler_reaches_the_stationary_distribution_of_its_sweep():
    states = list(product(*({tuple(sorted(pair)) for pair in ordered_pairs(g)} for g in TINY.T)))
    sweep = np.eye(len(states))
    for i, genotypes in enumerate(TINY.T):
        step = np.zeros_like(sweep)
        for row, state in zip(step, states, strict=True):
            for pair, chance in conditional(genotypes, np.ravel(state[:i] + state[i + 1 :])).items():
                row[states.index((*state[:i], pair, *state[i + 1 :]))] = chance
        sweep = sweep @ step
    expected = marginals(states, np.linalg.matrix_power(sweep, 256)[0])
    assert posteriors(run("gibbs_coalescent", TINY, sweeps=4000).pairs) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("markers", "individuals"), [(1, 1), (30, 100), (400, 2)])
def test_the_chances_of_all_descendants_add_up_to_one(markers, individuals):
    d = np.arange(markers + 1)
    ways = np.exp(gammaln(markers + 1) - gammaln(d + 1) - gammaln(markers - d + 1))
    assert ways @ gibbs.descent(markers, individuals) == pytest.approx(1)


def test_the_standard_errors_of_ee_equal_those_from_numerical_derivatives():
    rng = np.random.default_rng(1)
    drawn = rng.choice(4, (200, 2), p=[0.4, 0.1, 0.2, 0.3])
    calls = np.where(rng.random((2, 200)) < 0.1, -1, [(drawn // 2).sum(axis=1), (drawn % 2).sum(axis=1)])
    estimate, of, step = run("ee", calls), log_likelihood(calls), 1e-4
    at, moves = frequencies(estimate.pairs), np.eye(4)[:3] - np.eye(4)[3]

    def scores(frequency):
        return (of(frequency + step * moves) - of(frequency - step * moves)) / (2 * step)

    hessian = [(scores(at + step * move) - scores(at - step * move)).sum(axis=1) / (2 * step) for move in moves]
    influence = moves.T @ np.linalg.solve(hessian, scores(at))
    expected = np.sqrt(np.square(influence).sum(axis=1))
    np.testing.assert_allclose(estimate.standard_error, expected[numbers(estimate.pairs)], rtol=1e-3)


def test_ee_knows_when_the_genotypes_cannot_tell_haplotypes_apart():
    # No one has both markers called, so only the allele frequencies are known.
    known = np.repeat([0, 1, 2], [20, 50, 30])
    estimate = run("ee", [[*known, *[-1] * 100], [*[-1] * 100, *known]])
    assert (np.diff(estimate.interval) > 0.4).all()


@pytest.mark.parametrize("name", METHODS[1:])
def test_ligation_recovers_long_haplotypes(name):
    rng = np.random.default_rng(2)
    genotype = rng.integers(2, size=(90, 5), dtype=np.int8)[:, rng.integers(5, size=(40, 2))]
    calls = np.where(rng.random((90, 40)) < 0.03, -1, allele_counts(genotype))
    found = run(name, calls).haplotypes
    assert ((found == genotype).all(axis=(0, 2)) | (found == genotype[..., ::-1]).all(axis=(0, 2))).all()


@pytest.mark.parametrize("name", ["pl_em", "ee"])
def test_ligation_does_not_turn_two_rare_haplotypes_into_a_common_and_a_false_one(name):
    # In the first half, 1100 and 0011 are common. With the second half they are rare, and 0000 0000 is not.
    rows = np.int8([list(h) for h in ("00000000", "11001111", "00111111", "11000000", "00110000")])
    members = [[0, 0]] * 20 + [[1, 1], [2, 2]] * 10 + [[3, 4]]
    calls = rows[members].sum(axis=1).T
    assert sorted(run(name, calls, segment=4).haplotypes[:, -1].T.tolist()) == sorted(rows[3:].tolist())
    assert not run("em", calls).haplotypes[:, -1].any(axis=0).all()


@pytest.mark.parametrize("name", METHODS)
def test_a_tie_does_not_go_to_the_pair_that_keeps_the_reference_alleles_together(name):
    first = run(name, [[1]] * 14).haplotypes[:, 0, 0]
    assert np.count_nonzero(np.diff(first)) >= 3


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize(
    "calls",
    [[[1], [1]], [[0, 0], [2, 2]], [[-1, -1], [-1, -1]], [[1, -1, 0], [-1, -1, -1], [1, -1, 2], [2, -1, 2]], [[1, 0]]],
)
def test_odd_genotypes_come_back_complete_and_unchanged(name, calls):
    estimate, calls = run(name, calls), np.array(calls)
    found = allele_counts(estimate.haplotypes)
    assert (found >= 0).all()
    np.testing.assert_array_equal(found[calls >= 0], calls[calls >= 0])
    np.testing.assert_allclose(np.bincount(estimate.pairs.owner, estimate.pairs.chance), 1)


@pytest.mark.parametrize(
    ("name", "markers", "reason"),
    [
        ("em", 200, "pairs of haplotypes.*use pl_em"),
        ("gibbs_coalescent", 1200, "limit is 1,000"),
        ("ee", 2200, "2,000"),
    ],
)
def test_a_region_too_large_is_declined(name, markers, reason):
    with pytest.raises(TaskError, match=f"declined: .*{reason}"):
        run(name, allele_counts(mosaics(markers=markers)))
