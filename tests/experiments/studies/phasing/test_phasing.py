"""The phasing study: its masks, its scores, and each algorithm of its table."""

import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import imputesweep
from campaigns import mosaics, population, write_vcf
from imputesweep.experiments.contract.errors import TaskError
from imputesweep.experiments.contract.observed import Estimate
from imputesweep.experiments.contract.seeds import Seeds, named_rng
from imputesweep.experiments.phasing.pairs import Pairs, Phased
from imputesweep.experiments.report.page import write_report
from imputesweep.experiments.report.standings import standings
from imputesweep.experiments.studies.phasing import figures
from imputesweep.experiments.studies.phasing.masks import Answer
from imputesweep.experiments.studies.phasing.presentation import PRESENTATION
from imputesweep.experiments.studies.phasing.study import PHASING
from imputesweep.storage.errors import InputError
from imputesweep.storage.genotypes import allele_counts
from imputesweep.storage.results.archive import arrange
from plans import plan_of


def design(herd, name="phase", **parameters):
    return PHASING.masks[name].design(herd, PHASING.masks[name].parameters(**parameters))


def hide(herd, name="phase", replicate=0, **parameters):
    return list(PHASING.masks[name].hide(herd, Seeds(1, replicate), design(herd, name, **parameters)[0]))


def scores(answer, estimate):
    return PHASING.finish(PHASING.score(answer, estimate).totals)


def phased_as(haplotypes):
    calls = allele_counts(haplotypes)
    return Estimate(calls, calls.astype(np.float32), haplotypes)


def test_what_an_algorithm_sees_does_not_depend_on_the_true_phase(tmp_path):
    genotype = mosaics(missing=0.05)
    ((observed, answer),) = hide(population(tmp_path / "a", genotype))
    ((sorted_first, _),) = hide(population(tmp_path / "b", np.sort(genotype, axis=2)))
    np.testing.assert_array_equal(observed.calls, sorted_first.calls)
    assert observed.panel is None
    np.testing.assert_array_equal(answer.hidden, allele_counts(genotype) == 1)


@pytest.mark.parametrize(("inbred", "phased"), [(True, True), (False, False)])
def test_a_population_with_no_known_phase_is_refused(inbred, phased, tmp_path):
    with pytest.raises(InputError, match="no phase to hide"):
        hide(population(tmp_path / "t", mosaics(inbred=inbred), phased=phased))


def test_a_chromosome_with_no_phase_is_left_out_and_named(tmp_path):
    herd = population(tmp_path / "t", mosaics(inbred=True), mosaics())
    assert "such as '1'" in design(herd)[1][0]
    assert [answer.rows.tolist() for _, answer in hide(herd)] == [list(range(60, 120))]
    assert {hide(herd, "windows", replicate, markers=30)[0][1].rows[0] for replicate in range(4)} == {60, 90}


def test_an_individual_of_unknown_phase_does_not_count_as_predicted():
    # Both are 0010|1100. The first is guessed wrong, and the truth does not have the second's phase.
    genotype = np.int8([[[0, 1]] * 2, [[0, 1]] * 2, [[1, 0]] * 2, [[0, 0]] * 2])
    known = np.array([[1, 0], [1, 0], [1, 0], [1, 1]], bool)
    answer = Answer(genotype, known, known & (allele_counts(genotype) == 1))
    found = scores(answer, phased_as(np.sort(genotype, axis=2)))
    assert found["prediction_rate"] == found["weighted_prediction_rate"] == 0


def test_switches_on_paper():
    # Sample 0 has one call flipped, which is two switches. Sample 1 has its haplotypes in the other order, which is
    # none, but for a call whose true phase is not known.
    first = np.int8([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
    hidden = np.array([[1, 1], [1, 1], [1, 0], [1, 1], [1, 1]], bool)
    guess = first ^ np.int8([[0, 1], [0, 1], [1, 0], [0, 1], [0, 1]])
    answer = Answer(np.stack([first, 1 - first], axis=-1), hidden, hidden, np.arange(5), np.arange(2), 2)
    estimate = phased_as(np.stack([guess, 1 - guess], axis=-1))
    tally = PHASING.score(answer, estimate)
    assert scores(answer, estimate).items() >= {"switch_error": 2 / 7, "n_pairs": 7, "prediction_rate": 0.5}.items()
    assert tally.by_sample.tolist() == [[4, 3], [2, 0]]
    assert tally.by_marker.tolist() == [[0, 2, 1, 2, 2], [0, 0, 1, 1, 0]]
    for haplotypes in None, np.zeros_like(estimate.haplotypes):
        with pytest.raises(TaskError):
            PHASING.score(answer, replace(estimate, haplotypes=haplotypes))


@pytest.mark.needs("vcftools")
def test_switches_equal_those_of_vcftools(tmp_path):
    genotype = mosaics()
    flipped = np.random.default_rng(0).random(genotype.shape[:2]) < 0.2
    guess = np.where(flipped[..., None], genotype[..., ::-1], genotype)
    write_vcf(tmp_path / "truth.vcf", genotype, separator="|")
    write_vcf(tmp_path / "guess.vcf", guess, separator="|")
    command = ["vcftools", "--vcf", "truth.vcf", "--diff", "guess.vcf", "--diff-switch-error"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    theirs = pd.read_table(tmp_path / "out.diff.indv.switch", index_col="INDV")["N_SWITCH"]
    ((_, answer),) = hide(population(tmp_path / "t", genotype))
    assert PHASING.score(answer, phased_as(guess)).by_sample[1].tolist() == [theirs[f"s{i}"] for i in range(30)]


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.needs(name)] if a.program else [])
        for name, a in PHASING.algorithms.items()
        if name != "command"
    ],
)
def test_each_algorithm_finds_most_of_the_phase(name, tmp_path):
    ((observed, answer),) = hide(population(tmp_path / "t", mosaics(samples=60, markers=15, missing=0.02)))
    algorithm = PHASING.algorithms[name]
    estimate = algorithm.run(observed, named_rng(1), algorithm.parameters())
    assert scores(answer, estimate)["switch_error"] < 0.1


def test_haplotype_scores_on_paper():
    # The truth: 00|11, 00|00, 01|10, and a fourth individual with 1|1 and a missing call.
    genotype = np.int8([[[0, 1], [0, 0], [0, 1], [1, 1]], [[0, 1], [0, 0], [1, 0], [-1, -1]]])
    calls = allele_counts(genotype)
    pairs = Pairs(
        haplotypes=np.int8([[0, 0], [0, 1], [1, 0], [1, 1]]),
        owner=np.array([0, 0, 1, 2, 2, 3]),
        members=np.array([[3, 0], [1, 2], [0, 0], [0, 3], [1, 2], [2, 3]]),
        chance=np.array([0.9, 0.1, 1, 0.7, 0.3, 1]),
    )
    found = scores(Answer(genotype, calls >= 0, calls == 1), Phased(pairs))
    entropy = np.log(2) / 2 + np.log(6) / 2
    expected = {
        "similarity_index": 1 - 4 * (0.6 / 6) / 2,  # copies of 3, 1, 1, 1 against 3.6, 0.4, 0.4, 1.6
        "prediction_rate": 3 / 4,
        "weighted_prediction_rate": (0.9 + 1 + 0.3 + 1) / 4,
        "switch_error": 1 / 2,
        "ambiguous_share": 2 / 4,
        "multilocus_ld": 2 - entropy / (np.log(3) - 2 / 3 * np.log(2)),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_replicates_take_every_window_once_and_fewer_individuals_nest_in_more(tmp_path):
    first, second = mosaics(1, markers=25), mosaics(2, markers=20)
    herd, whole = population(tmp_path / "t", first, second), np.vstack([first, second])
    answers = [hide(herd, "windows", replicate, markers=10)[0][1] for replicate in range(4)]
    assert sorted(answer.rows[0] for answer in answers) == [0, 10, 25, 35]
    for answer in answers:
        np.testing.assert_array_equal(answer.genotype, whole[answer.rows])
    assert hide(herd, "windows", 3, at="m2_12")[0][1].rows[0] == 35
    few, more = (hide(herd, individuals=n)[0][1] for n in (5, 12))
    assert set(few.samples) < set(more.samples)
    np.testing.assert_array_equal(few.genotype, first[:, few.samples])


def test_hidden_calls_are_predicted_but_make_no_switches(tmp_path):
    ((observed, answer),) = hide(population(tmp_path / "t", mosaics()), missing=0.2)
    assert (observed.calls == -1).mean() == pytest.approx(0.2, abs=0.03)
    assert answer.known.all()
    np.testing.assert_array_equal(answer.hidden, observed.calls == 1)


@pytest.mark.parametrize(
    ("mask", "parameters", "message"),
    [
        ("phase", {"individuals": 31}, "more than the 30 samples"),
        ("windows", {"markers": 61}, "more than the 60 of the longest"),
        ("windows", {"at": "m1_99"}, "no such marker"),
        ("windows", {"markers": 25, "at": "m1_55"}, "in no window; the nearest starts at 'm1_25'"),
        ("windows", {"markers": 60, "draw": "haplotypes"}, "no haplotypes to draw"),
        ("blocks", {"max_kb": 50}, "no markers form a block"),
    ],
)
def test_a_scenario_that_cannot_be_had_is_refused(mask, parameters, message, tmp_path):
    with pytest.raises(InputError, match=message):
        design(population(tmp_path / "t", mosaics(missing=0.2)), mask, **parameters)


def test_the_intervals_of_ee_cover_the_frequencies_that_individuals_are_drawn_from(tmp_path):
    herd, ee = population(tmp_path / "t", mosaics(samples=100)), PHASING.algorithms["ee"]
    drawn, _ = design(herd, "windows", markers=4, draw="haplotypes", individuals=150, missing=0.1)
    totals = 0
    for replicate in range(300):
        ((observed, answer),) = PHASING.masks["windows"].hide(herd, Seeds(1, replicate), drawn)
        totals += PHASING.score(answer, ee.run(observed, named_rng(replicate), ee.parameters())).totals
    assert 0.93 < PHASING.finish(totals)["interval_coverage"] < 0.97


COALESCENT = """
study = "phasing"
replicates = 8
populations.locus = { simulate = "coalescent", size = 40 }
scenarios = [{ mask = "phase", individuals = [20, 40] }]
settings = [{ algorithm = "pl_em" }, { algorithm = "gibbs_dirichlet" }]
"""


def plan(path, text):
    path.write_text(text)
    return plan_of(path)


def test_a_coalescent_population_is_keyed_by_its_recipe_and_serves_whole_chromosomes_only(tmp_path):
    texts = [COALESCENT, COALESCENT.replace("40 }", "40, theta = 4 }"), COALESCENT.replace("40 }", "40, seed = 2 }")]
    first, same, other = (plan(tmp_path / "c.toml", text).scenarios[0].key for text in texts)
    assert first == same != other
    with pytest.raises(InputError, match="drawn afresh"):
        plan(tmp_path / "c.toml", COALESCENT.replace('"phase"', '"blocks"'))


def test_a_campaign_on_coalescent_samples_and_its_report(tmp_path):
    (tmp_path / "c.toml").write_text(COALESCENT)
    imputesweep.run(tmp_path / "c.toml", workers=1)
    results = imputesweep.open_results(tmp_path / "c.toml").load()
    assert (results["status"] == 1).all()
    markers = results["n_markers"].values
    assert (markers == markers[0, 0]).all()  # the settings and scenarios of a replicate share its draw
    assert len(set(markers[0, 0])) > 3
    with pytest.raises(InputError, match="no results by marker"):
        imputesweep.open_results(tmp_path / "c.toml", population="locus")
    write_report(
        results, tmp_path / "report.html", title="c", presentation=PRESENTATION, in_full=["locus phase individuals=40"]
    )
    page = (tmp_path / "report.html").read_text()
    for title in "sample size", "share of ambiguous individuals", "multi-locus LD":
        assert f"Accuracy against {title}" in page
    assert page.count(f'data-name="pl_em">{results["similarity_index"][1, 0].mean():.3f}<') >= 2  # in both tables
    longer = plan(tmp_path / "c.toml", COALESCENT.replace("replicates = 8", "replicates = 9"))
    assert (arrange(longer.campaign.store, longer.layout) == 1).sum() == results["status"].size


def test_coalescent_populations_that_differ_in_their_size_alone_make_one_trend(tmp_path):
    recipes = {"small": "size = 20", "large": "size = 40, theta = 4", "other": "size = 60, rho = 2"}
    text = "".join(f'populations.{name} = {{ simulate = "coalescent", {own} }}\n' for name, own in recipes.items())
    text += 'study = "phasing"\n[[scenarios]]\nmask = "phase"\n[[settings]]\nalgorithm = "em"\n'
    planned = plan(tmp_path / "c.toml", text)
    arrange(planned.campaign.store, planned.layout)
    trends = map(figures._without_size, standings(imputesweep.open_results(tmp_path / "c.toml")))
    assert list(trends) == ["coalescent theta=4 phase"] * 2 + ["coalescent theta=4 rho=2 phase"]
