from itertools import product

import numpy as np
import pytest
from coded import calls_of, herd, is_major, reversed_at, verified

from campaigns import genotypes_of, population
from imputesweep.storage.alignment.aligned import align_with
from imputesweep.storage.alignment.chain import chance_of_opposite, log_evidence
from imputesweep.storage.alignment.linkage import NEIGHBOURS, neighbour_correlations
from imputesweep.storage.alignment.markers import Verdict
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats.source import Source
from imputesweep.storage.formats.writers.vcf import write_plain
from imputesweep.storage.genotypes import allele_table, unphased_genotype
from imputesweep.storage.truths.importing import import_truth
from imputesweep.storage.truths.sample_columns import read_columns
from imputesweep.storage.truths.targets import read_targets
from support import heard

HERD = herd()
PANEL, TARGETS = HERD[:, :100], HERD[:, 100:]
EVERY = np.arange(len(HERD))
HALF = np.random.default_rng(1).random(len(HERD)) < 0.5
CODINGS = {"same": EVERY < 0, "all": EVERY >= 0, "half": HALF, "own minor": is_major(TARGETS), "a few": EVERY % 70 == 9}


def assert_put_right(alignment, opposite, most_unused=2):
    used = alignment.match >= 0
    assert (alignment.recode == opposite)[used].all()
    assert np.count_nonzero(~used) <= most_unused


def test_the_chain_agrees_with_a_sum_over_all_codings():
    rng, length = np.random.default_rng(0), NEIGHBOURS + 3
    likelihood, prior = rng.random((length, 2 ** (NEIGHBOURS + 1))), rng.random(length)
    for place in range(NEIGHBOURS):  # the first markers have fewer before them
        likelihood[place] = np.resize(likelihood[place, : 2 ** (place + 1)], likelihood.shape[1])
    codings = np.array(list(product([0, 1], repeat=length)))
    weights = np.where(codings, prior, 1 - prior).prod(axis=1)
    for place in range(length):
        pattern = sum(codings[:, place - lag] << lag for lag in range(min(place, NEIGHBOURS) + 1))
        weights *= likelihood[place, pattern]
    assert log_evidence(likelihood[..., None], prior[:, None, None]).sum() == pytest.approx(np.log(weights.sum()))
    chance = chance_of_opposite(likelihood[..., None], prior[:, None])
    assert chance[:, 0] == pytest.approx(weights @ codings / weights.sum())


def test_correlations_are_those_of_the_samples_that_have_both_calls():
    rng = np.random.default_rng(0)
    counts = rng.integers(-1, 3, (9, 40)).astype(np.int8)
    correlation, pairs = neighbour_correlations(counts)
    for lag in range(1, NEIGHBOURS + 1):
        both = (counts[8] >= 0) & (counts[8 - lag] >= 0)
        assert pairs[8, lag - 1] == both.sum()
        assert correlation[8, lag - 1] == pytest.approx(np.corrcoef(counts[[8, 8 - lag]][:, both])[0, 1], abs=1e-6)


@pytest.mark.parametrize("coding", CODINGS)
@pytest.mark.parametrize(("theirs", "ours"), [("AB", "AB"), ("12", "AB"), ("AB", "CT"), ("AG", "AG")])
def test_opposite_markers_are_recoded(coding, theirs, ours):
    opposite = CODINGS[coding]
    alignment = verified(calls_of(reversed_at(TARGETS, opposite), tuple(theirs)), calls_of(PANEL, tuple(ours)))
    assert_put_right(alignment, opposite, most_unused=0 if coding in ("same", "all") else 2)
    assert ((alignment.verdict == Verdict.OPPOSITE) == alignment.recode).all()
    assert {alignment.alleles[row] for row in alignment.used} == {tuple(ours)}


@pytest.mark.parametrize("inbred", [False, True])
def test_tables_that_each_count_their_own_rarer_allele_are_put_right(inbred):
    counts = herd(2, inbred=inbred)
    panel, targets = counts[:, :100], counts[:, 100:]
    opposite = is_major(panel) != is_major(targets)
    alignment = verified(*(calls_of(reversed_at(own, is_major(own))) for own in (targets, panel)))
    assert opposite.sum() > 5
    assert_put_right(alignment, opposite)


def test_a_chromosome_may_be_opposite_on_its_own():
    chromosomes = [str(1 + row // 40) for row in EVERY]
    targets = calls_of(reversed_at(TARGETS[:, :10], EVERY >= 160), chromosomes=chromosomes)
    assert_put_right(verified(targets, calls_of(PANEL, chromosomes=chromosomes)), EVERY >= 160, most_unused=0)


def test_markers_that_only_a_few_dense_samples_have_are_verified():
    counts = herd(samples=2100)
    targets = reversed_at(counts[:, 100:], HALF)
    targets[np.ix_(EVERY % 5 > 0, np.arange(2000) % 50 != 7)] = -1
    assert_put_right(verified(calls_of(targets), calls_of(counts[:, :100])), HALF)


@pytest.mark.parametrize("n", [1, 2])
def test_with_few_targets_a_uniform_coding_is_found_and_a_mixed_one_refused(n):
    for coding in ("same", "all"):
        targets = calls_of(reversed_at(TARGETS[:, :n], CODINGS[coding]))
        assert_put_right(verified(targets, calls_of(PANEL)), CODINGS[coding], most_unused=0)
    with pytest.raises(InputError, match="the calls cannot tell which"):
        verified(calls_of(reversed_at(TARGETS[:, :n], HALF)), calls_of(PANEL))


@pytest.mark.parametrize("opposite", [False, True])
def test_a_cross_needs_named_alleles_or_the_users_word(opposite):
    cross = herd(founders=2, inbred=True)
    panel, targets = cross[:, :100], reversed_at(cross[:, 100:], np.full(len(cross), opposite))
    with pytest.raises(InputError, match=r"as in a cross.*--counted-allele"):
        verified(calls_of(targets), calls_of(panel))
    stated = verified(calls_of(targets), calls_of(panel), stated="opposite" if opposite else "same")
    assert_put_right(stated, opposite, most_unused=0)
    assert_put_right(verified(calls_of(targets, ("A", "G")), calls_of(panel, ("A", "G"))), False, most_unused=0)


@pytest.mark.parametrize("others_flipped", [False, True])
def test_a_t_markers_are_put_on_their_strand(others_flipped):
    ambiguous = EVERY % 4 == 0
    flipped = HALF & (ambiguous | others_flipped)
    ours = [("A", "T") if own else ("A", "G") for own in ambiguous]
    theirs = [tuple("".join(pair).translate(str.maketrans("ATG", "TAC"))) for pair in ours]
    given = [theirs[row] if flipped[row] else ours[row] for row in EVERY]
    alignment = verified(calls_of(TARGETS, given), calls_of(PANEL, ours))
    assert_put_right(alignment, False)
    assert ((alignment.verdict == Verdict.FLIPPED) == flipped)[alignment.used].all()


def test_a_marker_that_stays_in_doubt_is_not_used_and_keeps_its_alleles():
    panel, targets = PANEL.copy(), reversed_at(TARGETS, HALF)
    panel[50], targets[50] = np.resize([0, 1, 2, 1], 100), 1
    alignment = verified(calls_of(targets, ("1", "2")), calls_of(panel))
    assert (alignment.verdict[50], alignment.match[50]) == (Verdict.UNKNOWN_CODING, -1)
    assert (alignment.recode[50], alignment.alleles[50]) == (False, ("1", "2"))


def test_named_alleles_are_believed_between_families_whose_linkage_phases_differ():
    cross = herd(founders=2, inbred=True)
    other_family = reversed_at(cross[:, 100:], EVERY % 9 == 0)
    alignment = verified(calls_of(other_family, ("A", "G")), calls_of(cross[:, :100], ("A", "G")))
    assert (alignment.verdict == Verdict.SAME).all()


def test_a_few_unnamed_markers_that_nothing_decides_do_not_stop_a_file():
    cross = herd(founders=2, inbred=True)
    alleles = [("A", "G") if row >= 3 else ("1", "2") for row in EVERY]
    alignment = verified(calls_of(cross[:, 100:101], alleles), calls_of(cross[:, :100], alleles))
    assert (alignment.verdict == np.where(EVERY < 3, Verdict.UNKNOWN_CODING, Verdict.SAME)).all()


def aligned_file(folder, truth, given, **options):
    write_plain(folder / "targets.vcf", given)
    targets, markers = read_targets(Source(path=folder / "targets.vcf", **options), folder / "calls")
    with heard() as said:
        return align_with(truth, targets, markers, own=False, keep_filtered=False).alignment, "\n".join(said)


def test_the_user_is_told_what_was_verified_and_can_overrule_it(tmp_path):
    truth = population(tmp_path / "t.zarr", unphased_genotype(PANEL)).truth
    unnamed = genotypes_of(unphased_genotype(TARGETS), variant_allele=allele_table([("A", "B")] * len(HERD)))
    _, told = aligned_file(tmp_path, truth, unnamed)
    assert "200 markers with unnamed alleles: coding verified" in told
    assert "warning" not in told

    misnamed = genotypes_of(unphased_genotype(reversed_at(TARGETS, EVERY % 4 == 0))).isel(variants=EVERY[::-1])
    alignment, told = aligned_file(tmp_path, truth, misnamed)
    assert_put_right(alignment, EVERY[::-1] % 4 == 0)
    assert "warning: 50 markers recoded against the names of the alleles" in told
    assert not aligned_file(tmp_path, truth, misnamed, counted_allele="same")[0].recode.any()


def test_another_breed_comes_through_unchanged(tmp_path, data):
    source = Source(path=data / "cattle_4breeds/cattle.vcf.gz", sample_info=data / "cattle_4breeds/breeds.csv")
    truth = import_truth(source, tmp_path / "t.zarr").truth
    counts, breed = truth.read().counts, np.array(read_columns(truth)["breed"])
    for step, (theirs, ours) in product([1, 5, 10, 20], [("Fleckvieh", "Holstein"), ("Holstein", "Fleckvieh")]):
        alignment = verified(calls_of(counts[::step, breed == theirs]), calls_of(counts[::step, breed == ours]))
        assert (alignment.verdict == Verdict.SAME).all()
