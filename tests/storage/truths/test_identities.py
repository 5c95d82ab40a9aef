"""Matching targets with the population's samples."""

import numpy as np
import pytest

from imputesweep.storage.genotypes import MISSING, allele_counts
from imputesweep.storage.truths.identities import MARKERS_PER_PAIR, identify, markers_to_compare
from imputesweep.storage.truths.repeats import find_repeats
from repeated import cross, family, retyped

LENGTHS = [100.0] * 10


@pytest.fixture(scope="module")
def sibs():
    """Two parents and 198 full sibs, at 1,000 markers on ten chromosomes."""
    rng = np.random.default_rng(0)
    return np.vstack([family(rng, "sibs", 198, 100) for _ in LENGTHS])


def names(n, prefix="s"):
    return [f"{prefix}{i}" for i in range(n)]


def identified(targets, population, prefix="s", lengths=LENGTHS, **options):
    counts = allele_counts(targets), allele_counts(population)
    target_names, population_names = names(targets.shape[1], prefix), names(population.shape[1])
    return identify(target_names, counts[0], population_names, counts[1], lengths=lengths, **options)


def thinned(genotype, every):
    return np.where((np.arange(len(genotype)) % every == 0)[:, None, None], genotype, np.int8(MISSING))


@pytest.mark.parametrize("errors", [0.002, 0.05])
def test_namesakes_that_agree_but_for_errors_are_the_same(sibs, errors):
    found = identified(retyped(np.random.default_rng(1), sibs[:, :50], 0.3, errors), sibs)
    assert found.match.tolist() == list(range(50)) and not found.warnings


@pytest.mark.parametrize("every", [1, 5, 25, 200])
def test_sibs_that_are_numbered_like_the_population_are_others(sibs, every):
    found = identified(thinned(sibs[:, 100:], every), sibs[:, :100])
    assert (found.match == -1).all()
    if every <= 5:
        assert found.warnings[0].startswith("100 targets named as a sample of the population, but with other calls")


def test_sparse_namesakes_are_the_same_only_where_other_names_have_held(sibs):
    targets = sibs[:, :40].copy()
    targets[:, :1] = thinned(targets[:, :1], 50)
    targets[:, 1] = MISSING
    found = identified(targets, sibs)
    assert found.match.tolist() == [0, -1, *range(2, 40)]
    assert "calls that do not prove it the same: 's1'" in found.notes[-1]
    assert identified(targets[:, :1], sibs).match.tolist() == [-1]


def test_the_populations_own_file_matches_however_few_its_markers(sibs):
    own = sibs[:3, :10].copy()
    own[:, 0] = MISSING
    assert identified(own, own).match.tolist() == list(range(10))


def test_swapped_and_renamed_samples_are_found_by_their_calls(sibs):
    targets = retyped(np.random.default_rng(1), sibs[:, [1, 0, 2, 150, 70, 70]])
    found = identified(thinned(targets, 2), sibs[:, :100])
    assert found.match.tolist() == [1, 0, 2, -1, 70, 70]
    assert "('s0' = 's1', 's1' = 's0', 's4' = 's70', ...)" in found.notes[1]


def test_a_whole_file_under_other_names_is_found(sibs):
    assert identified(sibs, sibs, "t").match.tolist() == list(range(200))


def test_a_repeat_in_the_population_is_no_rival(sibs):
    population = np.hstack([sibs, retyped(np.random.default_rng(1), sibs[:, [5]])])
    for rule, expected in ("auto", 5), ("keep", -1):
        repeats = find_repeats(allele_counts(population), np.arange(201), LENGTHS, rule)
        assert identified(sibs[:, [5]], population, "t", repeats=repeats).match.tolist() == [expected]


@pytest.mark.parametrize("kind", ["dh", "f2"])
@pytest.mark.parametrize("chromosomes, every", [(1, 1), (2, 1), (3, 1), (2, 6), (5, 6)])
def test_relatives_of_a_cross_do_not_match_under_other_names(kind, chromosomes, every):
    genotype = cross(np.random.default_rng(0), kind, 200, chromosomes, 600)
    found = identified(thinned(genotype[:, 150:], every), genotype[:, :150], "t", [100.0] * chromosomes)
    assert (found.match == -1).all()


def test_lines_that_share_a_name_and_differ_in_a_stretch_are_others():
    lines = cross(np.random.default_rng(0), "dh", 50, 10, 1000)
    sister = lines[:, :1].copy()
    sister[:70] ^= 1
    assert identified(sister, lines).match.tolist() == [-1]


def test_a_close_namesake_is_another_where_most_names_meet_by_chance(sibs):
    targets = sibs[:, 100:].copy()
    targets[:, :2] = sibs[:, :2]
    targets[:, :1] = retyped(np.random.default_rng(1), sibs[:, :1], errors=0.05)
    assert identified(targets, sibs[:, :100]).match.tolist() == [-1, 1] + [-1] * 98


def test_every_pair_of_chips_gets_its_markers():
    markers = np.arange(200_000)
    ours = np.stack([markers % 400 == 0, markers % 2 == 1], axis=1)
    theirs = np.stack([markers >= 0, markers % 5 == 0], axis=1)
    picked = markers_to_compare(ours, theirs)
    shared = ours[picked].T.astype(int) @ theirs[picked]
    assert shared.tolist() == [[500, 500], [MARKERS_PER_PAIR] * 2] and (np.diff(picked) > 0).all()
