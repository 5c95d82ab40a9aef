"""The kernels that weigh reads, against slow and plain twins."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

from imputesweep.experiments.designs.reads import draw_reads, thin_reads
from imputesweep.experiments.imputation.hmm.bits import pack
from imputesweep.experiments.imputation.hmm.families.inheritance import CERTAIN, Inheritance, Rates, empty_room, trace
from imputesweep.experiments.imputation.hmm.lanes import STATES, rows_of_lanes
from imputesweep.experiments.imputation.hmm.reads import likelihoods, thin
from imputesweep.experiments.imputation.hmm.reads.crosses import add_votes
from imputesweep.experiments.imputation.hmm.reads.drawing import Chain, Draw, redraw_line, redraw_pair
from imputesweep.experiments.imputation.hmm.reads.founders import Founders, refit
from imputesweep.experiments.imputation.hmm.states import States

MARKERS, DONORS, ERR = 7, 4, 0.02


def small_case(seed):
    """Donors, the chances of a jump, and likelihoods of every kind: of reads, of sure calls and of nothing."""
    rng = np.random.default_rng(seed)
    alleles = rng.integers(2, size=(MARKERS, DONORS), dtype=np.int8)
    kinds = np.float32([[1, 1, 1], [1, 0.5, 0.01], [0.001, 0.25, 1], [0.04, 1, 0.04], [0.3, 1, 0.001], [1, 1e-4, 1e-4]])
    jump = np.append(1, rng.uniform(0.02, 0.3, MARKERS - 1)).astype(np.float32)
    return alleles, jump, kinds[np.append([0, 1], rng.integers(len(kinds), size=MARKERS - 2))]


def states_of(alleles):
    words, prior = np.zeros((1, STATES), np.uint32), np.zeros((1, STATES), np.float32)
    words[:, :DONORS], prior[:, :DONORS] = pack(alleles), 1 / DONORS
    return States(np.zeros((1, STATES), np.int32), words, prior, np.zeros(0, np.intp))


def plain_posterior(chances, jump, likelihood, ploidy):
    """Forward-backward over all tuples of donors, which have these (markers, donors) chances of allele 1.

    Returns the (markers, tuples, 3) posterior of the tuple and the genotype.
    """
    n = chances.shape[1]
    moves = [(1 - own) * np.eye(n) + own / n for own in jump]
    genotypes = np.stack([1 - chances, 0 * chances, chances], axis=-1)
    if ploidy == 2:
        moves, p, q = [np.kron(move, move) for move in moves], chances.repeat(n, axis=1), np.tile(chances, n)
        genotypes = np.stack([(1 - p) * (1 - q), p + q - 2 * p * q, p * q], axis=-1)
    fits = genotypes * likelihood[:, None]
    forward, backward = np.ones((2, *fits.shape[:2]))
    for marker in range(1, len(fits)):
        forward[marker] = forward[marker - 1] * fits[marker - 1].sum(axis=1) @ moves[marker]
        backward[-1 - marker] = moves[-marker] @ (backward[-marker] * fits[-marker].sum(axis=1))
    joint = (forward * backward)[..., None] * fits
    return joint / joint.sum(axis=(1, 2), keepdims=True)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("redraw", "ploidy", "sweeps", "within"), [(redraw_line, 1, 1, 1e-5), (redraw_pair, 2, 6000, 0.015)]
)
def test_posteriors_equal_those_of_a_plain_hmm_over_all_pairs_of_donors(redraw, ploidy, sweeps, within, seed):
    (alleles, jump, likelihood), rng = small_case(seed), np.random.default_rng(seed)
    states, chain = states_of(alleles), Chain(jump, np.float32(ERR), False)
    drawn, room = Draw(*np.zeros((2, ploidy, 1), np.uint32)), rows_of_lanes(2 * MARKERS)
    posteriors = np.empty((sweeps, MARKERS, 3), np.float32)
    for posterior, uniform in zip(posteriors, rng.random((sweeps, MARKERS, 3), np.float32), strict=True):
        redraw(states, chain, likelihood, drawn, uniform, room, posterior)
    exact = plain_posterior(np.clip(alleles, ERR, 1 - ERR), jump, likelihood, ploidy).sum(axis=1)
    shares = posteriors / posteriors.sum(axis=2, keepdims=True)
    assert shares.mean(axis=0) == pytest.approx(exact, abs=within)


@pytest.mark.parametrize("seed", range(3))
def test_founders_are_counted_as_by_a_plain_hmm(seed):
    _, _, likelihood = small_case(seed)
    chances, jumps = np.random.default_rng(seed).uniform(0.05, 0.95, (MARKERS, DONORS)), 0.25 * np.arange(MARKERS)
    founders = Founders(chances.astype(np.float32), *np.zeros((2, MARKERS, DONORS), np.float32))
    refit(founders, jumps, likelihood[None], np.arange(2), np.zeros((1, MARKERS), np.float32), True)
    exact = plain_posterior(chances, np.append(1, np.full(MARKERS - 1, 0.2)), likelihood, 1)
    assert founders.copies == pytest.approx(exact.sum(axis=2), abs=1e-5)
    assert founders.ones == pytest.approx(exact[..., 2], abs=1e-5)


def test_a_descendants_vote_is_the_ratio_of_its_likelihoods_with_either_allele():
    rng, (_, _, likelihood) = np.random.default_rng(0), small_case(0)
    haplotypes = np.where(rng.random((3, MARKERS)) < 0.5, 1, CERTAIN - 1).astype(np.uint16)
    donors, shares = np.zeros((1, 2, 9), np.int32), np.zeros((1, 2, 9), np.float32)
    donors[..., 1:3], shares[..., 1:3] = (1, 2), 0.5
    arrays = np.full((1, 2), 3), donors, shares, np.full((1, 2), 2, np.float32), np.zeros((1, 2), np.int32)
    switches, room = np.zeros((1, MARKERS), np.float32), empty_room(MARKERS)
    model = Inheritance(*arrays, np.zeros(1, np.float32), haplotypes, switches, 0.1 * np.arange(MARKERS))
    pairs, votes = np.ascontiguousarray(likelihood.T[[0, 1, 1, 2]]), np.zeros(MARKERS)

    def traced(marker=0, allele=None):
        changed = haplotypes.copy()
        changed[1, marker] = haplotypes[1, marker] if allele is None else CERTAIN * allele
        return trace(model._replace(haplotypes=changed), Rates(escape=0.0), 0, pairs, np.inf, room, pairs.copy())[0]

    traced()
    add_votes(model, 0, pairs, room, 1, votes)
    assert votes == pytest.approx([traced(marker, 1) - traced(marker, 0) for marker in range(MARKERS)], abs=0.01)


def test_likelihoods_are_binomial_for_homozygotes_and_beta_binomial_for_the_heterozygote():
    reads, shares = np.int16([list(product(range(4), repeat=2))]), np.float32([0.1, 0.6, 0.8])
    evidence = likelihoods.Evidence(np.zeros((1, 16), np.int8), reads, np.tile(shares, (16, 1)))
    n, ones, evenness = reads[0].sum(axis=1), reads[0, :, 1], likelihoods.EVENNESS
    of_1 = stats.betabinom.pmf(ones, n, 0.6 * evenness, 0.4 * evenness)
    plain = np.column_stack([stats.binom.pmf(ones, n, 0.1), of_1, stats.binom.pmf(ones, n, 0.8)])
    assert likelihoods.all_likelihoods(evidence)[0] == pytest.approx(plain / plain.max(axis=1)[:, None], rel=1e-4)


def test_drawn_and_thinned_reads_are_scipys_quantiles():
    rng = np.random.default_rng(0)
    counts, expected, uniform = (
        rng.integers(3, size=(40, 30), dtype=np.int8),
        rng.gamma(1, 9, (40, 30)),
        rng.random((40, 30, 2)),
    )
    reads, depth = draw_reads(counts, expected, 0.05, uniform), stats.poisson.ppf(uniform[..., 0], expected)
    rarer = stats.binom.ppf(uniform[..., 1], depth, np.where(counts == 1, 0.5, 0.05))
    assert np.array_equal(reads.sum(axis=2), depth)
    assert np.array_equal(np.where(counts == 2, reads[..., 0], reads[..., 1]), rarer)

    ordered, unwanted = np.ascontiguousarray(np.sort(reads)[..., ::-1]), np.full(counts.shape, -1)
    for share in 0.3, 0.8:
        assert np.array_equal(thin_reads(ordered, share, unwanted, uniform), stats.binom.ppf(uniform, ordered, share))


def test_a_call_that_is_cut_to_a_depth_draws_its_reads_without_replacement():
    reads, uniform = np.tile(np.int16([5, 9]), (1, 20_000, 1)), np.random.default_rng(0).random((1, 20_000, 2))
    kept = thin_reads(reads, 1.0, np.full((1, 20_000), 4), uniform)[0]
    assert (kept.sum(axis=1) == 4).all()
    assert np.bincount(kept[:, 0]) / 20_000 == pytest.approx(stats.hypergeom.pmf(range(5), 14, 5, 4), abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_a_thin_marker_is_a_mixture_of_noisy_copies_of_its_neighbours(seed):
    rng = np.random.default_rng(seed)
    patterns = rng.dirichlet([0.3] * 3, (5, MARKERS)).astype(np.float32)
    likelihood, near, is_line = small_case(seed)[2], np.array([0, 2, 3]), np.arange(MARKERS) < 2
    copies = [
        (1 - noise) * pattern + noise * pattern.mean(axis=0)
        for pattern in [*patterns[near], *patterns[near, :, ::-1]]
        for noise in thin.NOISES
    ]
    posterior = sum(copy * (copy * likelihood).sum(axis=1).prod() for copy in copies) * likelihood
    posterior[is_line, 1] = 0
    expected = posterior / posterior.sum(axis=1, keepdims=True)
    assert thin.as_copy(patterns, near, likelihood, is_line) == pytest.approx(expected, abs=1e-4)
