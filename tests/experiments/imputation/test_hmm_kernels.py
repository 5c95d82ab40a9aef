"""The built-in imputer's kernels, each against a slow float64 twin or a case worked on paper."""

from itertools import product

import numpy as np
import pytest

from imputesweep.experiments.contract.observed import Observed
from imputesweep.experiments.imputation.hmm import Hmm, diploid, haploid, impute, lines, pbwt, untyped
from imputesweep.experiments.imputation.hmm.bits import BLOCK, count_by_row, pack, unpack
from imputesweep.experiments.imputation.hmm.cohort import gather_cohort
from imputesweep.experiments.imputation.hmm.lanes import STATES, rows_of_lanes
from imputesweep.experiments.imputation.hmm.model import Model, cut_steps, working_map, working_map_around
from imputesweep.experiments.imputation.hmm.states import choose_states, empty_states, search


def coins(seed, *shape):
    return np.random.default_rng(seed).integers(2, size=shape, dtype=np.int8)


def emissions(donors, alleles, err):
    """(markers, donors) likelihoods. An allele of -1 is not known."""
    return np.where(alleles[:, None] < 0, 1, np.where(donors == alleles[:, None], 1 - err, err))


def jump_chances(cm, ne, donors):
    return -np.expm1(-0.04 * ne / donors * np.diff(cm))


def textbook(emission, jumps, landing=None):
    """Forward-backward with whole transition matrices: the posterior of each state, and the likelihood."""
    n = emission.shape[1]
    landing = np.full(n, 1 / n) if landing is None else landing
    moves = [(1 - jump) * np.eye(n) + jump * landing for jump in jumps]
    forward, backward = [emission[0] * landing], [np.ones(n)]
    for move, here in zip(moves, emission[1:], strict=True):
        forward.append(forward[-1] @ move * here)
    for move, here in zip(moves[::-1], emission[:0:-1], strict=True):
        backward.append(move @ (here * backward[-1]))
    likelihood = forward[-1].sum()
    return np.array(forward) * np.array(backward[::-1]) / likelihood, likelihood


def first_states(cohort, donors):
    states = empty_states(cohort)
    choose_states(cohort, search(cohort, np.arange(1), donors, np.random.default_rng(0)), 0, states)
    return states


def own_haplotypes(cohort, target=0):
    return cohort.haplotypes_of(np.array([target]))[0]


def lone_target(calls, donors):
    """A cohort of one target, and its states: all of the donors."""
    cohort = gather_cohort(calls[:, None].astype(np.int8), donors)
    return cohort, first_states(cohort, donors.shape[1])


@pytest.mark.parametrize("markers", [1, 31, 32, 33, 100])
def test_words_hold_markers_from_the_lowest_bit_up(markers):
    flags = coins(markers, markers, 5, 2)
    words = pack(flags)
    for marker in range(markers):
        np.testing.assert_array_equal(words[marker // BLOCK] >> marker % BLOCK & 1, flags[marker])
    np.testing.assert_array_equal(unpack(words, markers), flags)
    np.testing.assert_array_equal(count_by_row(flags), flags.sum(axis=(1, 2)))


def test_steps_on_paper():
    # One jump is expected in each cM. The first six markers lie close enough to be a run, but 2 is missing and 4 alone.
    model = Model(np.array([0, 0.001, 0.002, 0.003, 0.004, 0.005, 1.005]), donors=4, ne=100, err=0.2)
    steps = cut_steps(model.rates, np.uint32([0b1111011]), np.uint32([0b0010000]))
    assert steps["marker"].tolist() == [0, 2, 3, 4, 5, 6]
    assert steps["mask"].tolist() == [0b11, 0, 0b1000, 0b10000, 0b100000, 0b1000000]
    assert steps["mismatch"].tolist() == [0.5, 0.25, 0.25, 0.25, 0.25, 0.25]
    assert steps["jump"] == pytest.approx([1, *-np.expm1([-0.0015, -0.001, -0.001, -0.001, -1])])


@pytest.mark.parametrize("donors", [1, 7, STATES])
@pytest.mark.parametrize(("negligible", "tolerance"), [(0.0, 1e-4), (untyped.NEGLIGIBLE, 0.01)])
def test_dosages_from_a_panel_equal_a_walk_through_every_marker(donors, negligible, tolerance, monkeypatch):
    monkeypatch.setattr(untyped, "NEGLIGIBLE", negligible)
    rng = np.random.default_rng(donors)
    panel, cm = coins(1, 150, donors), np.cumsum(rng.exponential(0.3, 150).round(1))
    typed = (rng.random(150) < 0.4) & (np.arange(150) > 3) & (np.arange(150) < 145)
    alleles = np.where(typed & (rng.random(150) < 0.9), np.r_[panel[:70, 0], panel[70:, -1]], -1)
    alleles[np.flatnonzero(alleles >= 0)[::9]] ^= 1
    calls = np.maximum(2 * alleles, -1).astype(np.int8)[:, None]

    observed = Observed(np.arange(150), cm, calls, typed, np.stack([panel, panel], axis=-1))
    estimate = impute(observed, rng, Hmm(ne=50, err=0.02))
    hmm = (
        emissions(panel, alleles, 0.02),
        jump_chances(working_map_around(cm, np.arange(150), typed.nonzero()[0]), 50, donors),
    )
    ones = np.column_stack([panel, np.where(alleles < 0, panel[:, 0], alleles)]).mean(axis=1)
    copied = textbook(*hmm)[0][typed & (ones % 1 > 0) if donors > 1 else typed].mean(axis=0)
    posterior, _ = textbook(*hmm, landing=(1 / donors + copied) / 2)
    hidden = alleles < 0
    assert estimate.dosage[hidden, 0] == pytest.approx(2 * (posterior * panel).sum(axis=1)[hidden], abs=tolerance)


def test_the_working_map_at_a_marker_depends_only_on_the_typed_ones():
    rng = np.random.default_rng(0)
    position, cm = np.cumsum(rng.integers(3, size=200)), np.cumsum(rng.exponential(0.05, 200).round(1))
    typed, kept = rng.random((2, 200)) < 0.3
    kept |= typed
    whole = working_map_around(cm, position, np.flatnonzero(typed))
    assert whole[typed] == pytest.approx(working_map(cm[typed])) and (np.diff(whole) > -1e-12).all()
    assert whole[kept] == pytest.approx(working_map_around(cm[kept], position[kept], np.flatnonzero(typed[kept])))


def test_donors_are_copied_from_the_first_typed_marker_of_each_block():
    rng = np.random.default_rng(0)
    panel, typed = coins(0, 3000, 300), np.sort(np.r_[rng.choice(2900, 70, replace=False), 2900 + np.arange(70)])
    donor, words = rng.integers(300, size=(5, STATES), dtype=np.int32), np.zeros((94, STATES), np.uint32)
    untyped.copy_donors(np.ascontiguousarray(pack(panel).T), donor, typed, words)
    row = (np.searchsorted(typed, np.arange(3000), side="right") - 1).clip(0) // BLOCK
    np.testing.assert_array_equal(unpack(words, 3000), np.take_along_axis(panel, donor[row], axis=1))


@pytest.mark.parametrize("ploidy", [1, 2])
def test_genotypes_are_the_likeliest_over_all_draws(ploidy):
    rng = np.random.default_rng(0)
    sure = np.where(rng.random((3 * ploidy, 200)) < 0.1, coins(1, 3 * ploidy, 200), coins(2, 200)).astype(bool)
    unsure, values, observed = rng.random(sure.shape) < 0.1, rng.random(sure.shape, np.float32), np.arange(200) % 7 == 0
    chances = untyped.Chances(pack((sure & ~unsure).T).T.copy(), pack(unsure.T).T.copy(), values, np.arange(len(sure)))
    # Strided as the product's are, or the kernel would be compiled a second time.
    pair, excess, variance = np.zeros((7, 2, 2), np.uint32)[:, 0], np.zeros((200, 2), np.float32), np.zeros(200)
    untyped.call_genotypes(chances, ploidy, pack(observed), pair, excess[:, 0], variance)

    chance = np.where(unsure, values, sure)
    p, q = chance[::ploidy], chance[ploidy - 1 :: ploidy]
    by_genotype = [(1 - p) * (1 - q), p + q - 2 * p * q, p * q] if ploidy == 2 else [1 - p, 0 * p, p]
    posterior = np.mean(by_genotype, axis=1)[:, ~observed]
    alleles, mean = unpack(pair, 200)[~observed], [0, 1, 2] @ posterior
    calls = alleles.sum(axis=1)
    assert posterior[calls, range(len(calls))] == pytest.approx(posterior.max(axis=0), abs=1e-6)
    assert calls + excess[~observed, 0] == pytest.approx(mean, abs=1e-6)
    assert variance[~observed] == pytest.approx([0, 1, 4] @ posterior - mean**2, abs=1e-5)
    assert (alleles[:, 0] == (p > q)[-1, ~observed])[calls == 1].all() and not variance[observed].any()


def test_heterozygous_calls_follow_each_other_across_gaps():
    calls = np.random.default_rng(0).integers(-1, 3, size=(100, 9), dtype=np.int8)
    naive = [np.sum((own[1:] == 1) & (own[:-1] == 1)) for own in (column[column >= 0] for column in calls.T)]
    assert lines._count_followed(pack(calls == 1), pack(calls >= 0)).tolist() == naive


def test_dosages_of_a_line_among_others_equal_forward_backward():
    lines, cm = coins(2, 70, 20), np.arange(70.0)
    alleles = np.where(np.arange(70) % 6, lines[:, 0], -1)
    calls = np.column_stack([np.maximum(2 * alleles, -1), 2 * lines[:, 1:]]).astype(np.int8)
    estimate = impute(Observed(np.arange(70), cm, calls, cm >= 0), np.random.default_rng(0), Hmm(ne=30, err=0.01))
    posterior, _ = textbook(emissions(lines[:, 1:], alleles, 0.01), jump_chances(cm, 30, 20))
    assert estimate.dosage[::6, 0] == pytest.approx(2 * (posterior * lines[:, 1:]).sum(axis=1)[::6], abs=1e-4)


def test_expected_events_equal_a_sum_over_every_path():
    donors, alleles, cm, err = coins(3, 5, 3), coins(4, 5), np.arange(5.0), 0.1
    cohort, states = lone_target(2 * alleles, donors)
    steps = cut_steps(Model(cm, 3, ne=20, err=err).rates, cohort.known[0], cohort.known[0])
    tables = states.words, states.prior, own_haplotypes(cohort)[0], steps, rows_of_lanes(5), rows_of_lanes(5)
    haploid.forward_backward(*tables)

    chance, weights, events = jump_chances(cm, 20, 3)[0], [], []
    for path, jumped in product(product(range(3), repeat=5), product([0, 1], repeat=4)):
        moves = np.where(jumped, chance / 3, (1 - chance) * (np.diff(path) == 0))
        wrong = donors[range(5), path] != alleles
        weights.append(moves.prod() * np.where(wrong, err, 1 - err).prod())
        events.append((sum(jumped), 4 * chance, wrong.sum()))
    assert haploid.count_events(*tables) == pytest.approx(np.average(events, axis=0, weights=weights), rel=1e-4)


def test_the_sampler_converges_to_the_exact_diploid_posterior():
    donors, cm, err, sweeps = coins(5, 9, 6), np.arange(9.0), 0.05, 20_000
    calls = np.array([1, 0, 1, 1, -1, 2, 1, 0, 1])
    cohort, states = lone_target(calls, donors)
    steps = cut_steps(Model(cm, 6, ne=30, err=err).rates, cohort.known[0], cohort.heterozygous[0])
    pair, tally, work = own_haplotypes(cohort), np.zeros((6, 3), np.float32), rows_of_lanes(12)
    pair[0] |= cohort.heterozygous[0]
    every = ~np.zeros(1, np.uint32)
    for uniform in np.random.default_rng(0).random((sweeps, 6, 2), np.float32):
        diploid.resample(states, pair, cohort.heterozygous[0], every, steps, 0.0, uniform, work, tally, 1.0)

    weights, cases = [], []
    for phase in product([0, 1], repeat=5):
        first = np.where(calls < 0, -1, calls // 2)
        second = first.copy()
        first[calls == 1], second[calls == 1] = phase, 1 - np.array(phase)
        fits = [textbook(emissions(donors, h, err), jump_chances(cm, 30, 6)) for h in (first, second)]
        p, q = (posterior[4] @ donors[4] for posterior, _ in fits)
        weights.append(fits[0][1] * fits[1][1])
        cases.append([*(np.diff(phase) == 0), p * q, p * (1 - q) if phase[2] else q * (1 - p)])
    found = [
        *tally[[1, 2, 4, 5], diploid.COUPLING],
        tally[3, diploid.HOMOZYGOUS_ONE],
        tally[3, diploid.COUPLING],
    ]
    assert np.array(found) / sweeps == pytest.approx(np.average(cases, axis=0, weights=weights), abs=0.01)


def test_with_full_doubt_the_old_phase_has_no_bearing():
    cohort, states = lone_target(coins(0, 30) + coins(1, 30), coins(5, 30, 6))
    heterozygous, uniform = cohort.heterozygous[0], np.random.default_rng(0).random((30, 2), np.float32)
    steps = cut_steps(Model(np.arange(30.0), 6, ne=10, err=0.01).rates, cohort.known[0], heterozygous)

    def drawn(old_phase, doubt):
        pair = own_haplotypes(cohort) | (heterozygous & np.uint32([[old_phase], [2**32 - 1 - old_phase]]))
        tally = np.zeros((np.bitwise_count(heterozygous).sum(), 3), np.float32)
        diploid.resample(
            states, pair, heterozygous, cohort.shared, steps, doubt, uniform, rows_of_lanes(60), tally, 1.0
        )
        return tally

    assert drawn(0, 1.0) == pytest.approx(drawn(123456789, 1.0))
    assert drawn(0, 0.0) != pytest.approx(drawn(123456789, 0.0), abs=0.1)


def test_settling_on_paper():
    cohort, _ = lone_target(np.array([1, 1, -1, 1, 1, -1]), coins(0, 6, 2))
    steps = cut_steps(Model(np.arange(6.0), 2, 1, 0.1).rates, cohort.known[0], cohort.heterozygous[0])
    tally = np.float32([[1, 0, 0], [0.3, 0.7, 0], [0.3, 0.2, 0.1], [0.4, 0.6, 0], [0.9, 0.1, 0], [0.1, 0.2, 0.6]])
    pair, dosage, variance = own_haplotypes(cohort), np.zeros((6, 1), np.float32), np.zeros(6)
    shared = np.uint32([0b110111])  # marker 3 is a lone allele, so marker 4 is phased against marker 1
    diploid.settle(tally, steps, cohort.heterozygous[0], shared, pair, 0, dosage, variance)
    assert unpack(pair.T, 6).T.tolist() == [[1, 0, 0, 1, 0, 1], [0, 1, 1, 0, 1, 1]]
    assert dosage[[2, 5], 0] == pytest.approx([0.7, 1.5])
    assert variance[[2, 5]] == pytest.approx([0.9 - 0.49, 2.7 - 2.25], abs=1e-6)


@pytest.mark.parametrize("stride", [8, 32])
@pytest.mark.parametrize("backwards", [False, True])
def test_neighbours_are_those_of_a_sort_by_the_alleles_from_a_stop_outwards(stride, backwards):
    haplotypes, donors, order = coins(6, 64, 40) & coins(7, 64, 40), 30, np.random.default_rng(0).permutation(40)
    found = np.empty((40, 64 // stride, 4), np.int32)
    pbwt.find_neighbours(pack(haplotypes), donors, np.arange(40), stride, backwards, order, found)
    for stop, own in product(range(64 // stride), range(40)):
        outwards = haplotypes[stop * stride :] if backwards else haplotypes[: (stop + 1) * stride][::-1]
        ranked = sorted(order, key=outwards.T.tolist().__getitem__)
        ranked = [h for h in ranked if h < donors or h == own]
        others = [h for h in ranked if h != own]
        start = np.clip(ranked.index(own) - 2, 0, len(others) - 4)
        assert found[own, stop].tolist() == others[start : start + 4]


def test_states_hold_the_true_donors_and_never_the_target():
    lines = coins(8, 320, 1000)
    true_donor = np.array([17, 600, 999, 250, 3]).repeat(64)
    lines[:, 0] = lines[np.arange(320), true_donor]
    cohort = gather_cohort(2 * lines)
    states = first_states(cohort, 1000)
    assert all(true_donor[block * BLOCK] in donors for block, donors in enumerate(states.donor))
    assert (states.donor != 0).all()
    np.testing.assert_array_equal(states.words, np.take_along_axis(cohort.haplotypes, states.donor, axis=1))


def test_the_first_guess_phases_and_fills_a_cross_from_its_parents():
    mother, father = coins(9, 2, 200)
    mother[[0, 100]], father[[0, 100]] = 0, 1
    calls = np.column_stack([2 * mother] * 6 + [2 * father] * 6 + [mother + father])
    calls[10::20, -1] = -1
    cohort = gather_cohort(calls)
    order = np.array([0, 1, 2, 12, 3, 4, 5, 6, 7, 8, 13, 9, 10, 11])  # each gamete starts amid a parent's copies
    pbwt.first_guess(cohort, order)
    np.testing.assert_array_equal(unpack(own_haplotypes(cohort, 12).T, 200).T, [mother, father])
