"""Telling repeat genotypings from close relatives."""

import pickle

import numpy as np
import pytest

from campaigns import population
from imputesweep.storage.formats import source
from imputesweep.storage.genotypes import allele_counts
from imputesweep.storage.truths import matches, repeats
from imputesweep.storage.truths import truth as truth_module
from imputesweep.storage.truths.repeats import describe, find_repeats
from imputesweep.storage.truths.truth import read_truth
from repeated import cross, family, retyped, with_repeats


def genome(rng, kind, n, chromosomes):
    return np.vstack([family(rng, kind, n) for _ in range(chromosomes)])


def unrelated(rng, markers, n):
    return rng.integers(2, size=(markers, n, 2), dtype=np.int8)


def judged(genotype, lengths, rule="auto"):
    return find_repeats(allele_counts(genotype), np.arange(genotype.shape[1]), lengths, rule)


def said(found):
    return " ".join(describe(found, [f"s{i}" for i in range(len(found.individual))]))


@pytest.mark.parametrize("kind", ["sibs", "f2", "dh"])
def test_a_family_stays_whole_and_its_repeats_are_found(kind):
    rng = np.random.default_rng(1)
    genotype = genome(rng, kind, 148, chromosomes=6)
    assert len(judged(retyped(rng, genotype), [100] * 6).distinct) == 150
    found = judged(with_repeats(rng, genotype, np.arange(50)), [100] * 6)
    assert found.individual.tolist() == [*range(150), *range(50)]
    assert "50 samples with nearly the same calls as another" in said(found) and "taken for repeats" in said(found)


@pytest.mark.parametrize("lengths", [[100], []])
def test_matches_that_descent_explains_are_kept_apart_unless_the_user_merges_them(lengths):
    rng = np.random.default_rng(2)
    sisters = retyped(rng, family(rng, "dh", 200, markers=600))
    found = judged(sisters, lengths)
    assert len(found.doubtful) > 50 and len(found.distinct) == 202
    assert "kept apart, since so many other pairs come close" in said(found)
    assert len(judged(sisters, lengths, "merge").distinct) <= 202 - len(found.doubtful)


@pytest.mark.parametrize("lengths", [[2], []])
def test_one_repeat_stands_out_on_a_short_segment_where_no_others_are_close(lengths):
    rng = np.random.default_rng(3)
    genotype = with_repeats(rng, unrelated(rng, 300, 80), [7])
    assert judged(genotype, lengths).individual[80] == 7
    kept = judged(genotype, lengths, "keep")
    assert kept.individual[80] == 80 and 'as repeats = "keep" asks' in said(kept)


def test_lines_made_of_the_same_two_blocks_stay_though_no_pair_is_a_near_miss():
    rng = np.random.default_rng(11)
    founders, blocks = rng.integers(2, size=(400, 6), dtype=np.int8), rng.integers(6, size=(2, 80))
    alleles = np.take_along_axis(founders, blocks.repeat(200, axis=0), axis=1)
    found = judged(retyped(rng, np.stack([alleles, alleles], axis=-1)), [20])
    assert len(found.doubtful) > 30 and len(found.distinct) == 80


def test_as_many_differences_in_one_stretch_make_a_relative_and_scattered_a_repeat():
    rng = np.random.default_rng(4)
    genotype = unrelated(rng, 2000, 40)
    genotype[:, 1] = genotype[:, 2] = genotype[:, 0]
    genotype[700:715, 1, 0] ^= 1
    genotype[rng.choice(2000, 15, replace=False), 2, 0] ^= 1
    found = judged(genotype, [100] * 10)
    assert found.individual[:3].tolist() == [0, 1, 0]
    assert "('s1' and 's0'; up to 0.75% differ): kept apart as close relatives" in said(found)


def test_a_sib_that_differs_at_two_neighbouring_markers_stays_and_such_a_repeat_among_many_is_found():
    rng = np.random.default_rng(12)
    genotype = cross(rng, "f2", 80, chromosomes=3)
    genotype[:, 1] = genotype[:, 0]
    genotype[140:142, 1, 0] ^= 1
    found = judged(genotype, [100] * 3)
    assert len(found.distinct) == 80 and "kept apart as close relatives" in said(found)
    assert judged(genotype, [100] * 3, "merge").individual[1] == 0
    on_short_reads = np.arange(300) // 2 * 1_000_000 + np.arange(300) % 2 * 40 + 1
    assert find_repeats(allele_counts(genotype), np.arange(80), [100] * 3, position=on_short_reads).individual[1] == 0
    assert judged(with_repeats(rng, genotype, np.arange(2, 80)), [100] * 3).individual[1] == 0


def test_doubled_haploids_on_few_chromosomes_stay_whole_and_their_repeats_are_found():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        genotype = retyped(rng, cross(rng, "dh", 80, chromosomes=5), errors=0)
        assert len(judged(genotype, [100] * 5).distinct) == 80
        individual = judged(with_repeats(rng, genotype, np.arange(26)), [100] * 5).individual
        assert individual[80:].tolist() == individual[:26].tolist()


def test_the_best_called_copy_stands_for_triplicates_sparse_chips_and_poor_samples():
    rng = np.random.default_rng(5)
    genotype = unrelated(rng, 2000, 100)
    on_a_chip = retyped(rng, genotype[:, :1])
    on_a_chip[np.arange(2000) % 10 > 0] = -1
    poor = retyped(rng, genotype[:, :1], no_calls=0.85)
    found = judged(np.hstack([on_a_chip, poor, retyped(rng, genotype[:, :1]), genotype]), [100] * 10)
    assert found.individual.tolist() == [3, 3, 3, *range(3, 103)]


def test_samples_with_few_calls_link_nobody():
    rng = np.random.default_rng(6)
    genotype = unrelated(rng, 1000, 30)
    genotype[:200, 1:3] = genotype[:200, :1]  # two relatives and a sample that is called only where they agree
    genotype[200:, 2] = -1
    genotype[:, 3] = genotype[:, 4]
    genotype[10:, 3] = -1
    individual = judged(genotype, [100] * 10).individual
    assert individual[[0, 1, 3, 4]].tolist() == [0, 1, 3, 4]


def naive_matches(calls):
    """Each sample against every better-called one."""
    usual = matches.usual_difference(calls)
    order = np.argsort(-(calls >= 0).sum(axis=0), kind="stable")
    found = set()
    for turn, sample in enumerate(order):
        both = (calls[:, order[:turn]] >= 0) & (calls[:, [sample]] >= 0)
        differing = (both & (calls[:, order[:turn]] != calls[:, [sample]])).sum(axis=0)
        expected = usual * both.sum(axis=0)
        close = (expected >= matches.LEAST_EVIDENCE) & (differing <= matches.MATCH * expected)
        found |= {(sample, order[i], differing[i], both[:, i].sum()) for i in np.flatnonzero(close)}
    return found


def test_the_search_finds_what_comparing_every_pair_finds_also_among_chips_that_share_no_marker():
    rng = np.random.default_rng(7)
    genotype = unrelated(rng, 1200, 400)
    genotype[:500, :150] = genotype[500:, 150:300] = -1
    calls = allele_counts(retyped(rng, np.hstack([genotype, genotype[:, ::4]]), no_calls=0.2, errors=0.005))
    found = matches.find_neighbours(calls, np.arange(500))
    assert len(found.pairs) == 100
    assert {(p.sample, p.original, p.differing, p.shared) for p in found.pairs} == naive_matches(calls)


def test_the_usual_difference_is_that_of_all_pairs():
    rng = np.random.default_rng(8)
    calls = allele_counts(retyped(rng, unrelated(rng, 50, 12), no_calls=0.3))
    compared = (calls[:, :, None] >= 0) & (calls[:, None] >= 0) & ~np.eye(12, dtype=bool)
    assert matches.usual_difference(calls) == pytest.approx((calls[:, :, None] != calls[:, None])[compared].mean())


def test_a_large_store_is_judged_on_drawn_markers_and_only_once(tmp_path, monkeypatch):
    rng = np.random.default_rng(9)
    genotype = with_repeats(rng, unrelated(rng, 3000, 20), [4])
    genotype[np.arange(3000) % 3 != 1, 20] = -1  # every third marker, from the first, would miss this chip
    monkeypatch.setattr(source, "BLOCK_CALLS", 21_000)
    population(tmp_path / "t.zarr", genotype)
    monkeypatch.setattr(repeats, "MOST_CALLS", 0)
    monkeypatch.setattr(repeats, "FEWEST_MARKERS", 1000)
    truth = read_truth(tmp_path / "t.zarr")
    assert truth.individual[20] == 4 and truth.repeats.merged[0].shared < 400
    monkeypatch.delattr(truth_module, "find_repeats")
    assert pickle.loads(pickle.dumps(truth)).distinct.tolist() == list(range(20))


def test_identical_calls_at_few_markers_are_one_individual_but_no_proven_repeat(tmp_path):
    rng = np.random.default_rng(10)
    few, many = (population(tmp_path / f"{m}.zarr", np.tile(unrelated(rng, m, 9), (1, 2, 1))).truth for m in (20, 200))
    assert (len(few.distinct), len(few.unrepeated)) == (9, 18)
    assert (len(many.distinct), len(many.unrepeated)) == (9, 9)


@pytest.mark.parametrize(("typed", "is_repeat"), [(slice(0, 300), False), (slice(None, None, 4), True)])
def test_a_match_in_one_region_is_no_repeat_where_one_on_a_sparse_chip_is(typed, is_repeat):
    genotype = unrelated(np.random.default_rng(0), 1000, 40)
    genotype[:, 0] = -1
    genotype[typed, 0] = genotype[typed, 1]
    assert judged(genotype, [100] * 10).is_repeat.tolist() == [is_repeat, *[False] * 39]
