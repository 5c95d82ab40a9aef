"""Masks that imitate real gaps, real chips and new groups."""

from collections import Counter

import numpy as np
import pytest

from campaigns import genotypes_of, mosaics, population, write_campaign, write_vcf
from imputesweep import open_results
from imputesweep.experiments.contract.algorithm import Method
from imputesweep.experiments.contract.mask import Others
from imputesweep.experiments.contract.parameters import validate
from imputesweep.experiments.contract.population import Population
from imputesweep.experiments.contract.seeds import Seeds
from imputesweep.experiments.designs.observing import observe
from imputesweep.experiments.studies.imputation import contrasts
from imputesweep.experiments.studies.imputation.study import IMPUTATION
from imputesweep.storage.errors import InputError
from imputesweep.storage.genotypes import text
from imputesweep.storage.truths.writer import write_truth
from plans import plan_of, run_here

ROWS = np.arange(120)
KNN = Method("knn", IMPUTATION.algorithms["knn"], IMPUTATION.algorithms["knn"].parameters())


def scenarios(herd, name, **values):
    mask = IMPUTATION.masks[name]
    parameters = validate(mask.parameters, values)
    return mask.expand(herd, parameters, Others(10, [parameters], lambda design: None))


def hide(herd, name, replicates=1, **values):
    """Each replicate's parts."""
    (one,) = scenarios(herd, name, **values)
    return [list(IMPUTATION.masks[name].hide(herd, Seeds(1, r), one.design)) for r in range(replicates)]


def error(parts):
    rng = np.random.default_rng(0)
    totals = sum(
        IMPUTATION.score(answer, IMPUTATION.run(KNN, observed, rng, None)).totals for observed, answer in parts
    )
    return IMPUTATION.finish(totals)["genotype_error"]


def with_gaps(gaps, seed=0):
    genotype = mosaics(seed, samples=gaps.shape[1], markers=len(gaps))
    genotype[gaps] = -1
    return genotype


def on_chips(*chips, seed=0):
    return with_gaps(np.column_stack([~typed for typed, n in chips for _ in range(n)]), seed)


def by_sample(replicates):
    """The calls that were scored in each sample."""
    counts = Counter()
    for _, answer in (part for parts in replicates for part in parts):
        counts.update(dict(zip(answer.targets.tolist(), answer.hidden.sum(axis=0).tolist(), strict=True)))
    return +counts


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Samples 0-29 are dense, 30-39 on a middle chip with markers of its own, and 40-59 on a sparse one."""
    chips = (ROWS % 6 < 5, 30), (ROWS % 2 == 1, 10), (ROWS % 12 == 0, 20)
    return population(tmp_path_factory.mktemp("mixed") / "t.zarr", on_chips(*chips), on_chips(*chips, seed=1))


def test_the_error_of_gaps_is_that_at_the_real_gaps(tmp_path):
    rng = np.random.default_rng(0)
    gaps = rng.random((120, 160)) < np.where(np.arange(160) < 40, 0.9, 0.005)
    herd = population(tmp_path / "t.zarr", with_gaps(gaps))
    filled = KNN.run(observe(next(herd.read())), rng).calls
    real = (filled != mosaics(samples=160, markers=120).sum(axis=2))[gaps].mean()
    assert np.mean([error(parts) for parts in hide(herd, "gaps", 20)]) == pytest.approx(real, rel=0.08)
    assert np.mean([error(parts) for parts in hide(herd, "random", 5, rate=0.05)]) < 0.9 * real


@pytest.mark.parametrize("lowest", [0, 0.3], ids=["some are well typed", "none is"])
def test_samples_and_markers_count_by_their_gaps(lowest, tmp_path):
    rng = np.random.default_rng(0)
    chance = np.where(np.arange(200) < 60, lowest, 0.5) * np.where(ROWS < 60, 1.5, 0.5)[:, None]
    gaps = rng.random(chance.shape) < chance
    herd = population(tmp_path / "t.zarr", with_gaps(gaps))
    parts = [parts[0] for parts in hide(herd, "gaps", 60)]
    by_marker = sum(answer.hidden.sum(axis=1) for _, answer in parts)
    assert by_marker[:60].sum() / by_marker.sum() == pytest.approx(gaps[:60].sum() / gaps.sum(), abs=0.03)
    lacking = np.concatenate(
        [(seen.calls < 0).mean(axis=0).repeat(answer.hidden.sum(axis=0)) for seen, answer in parts]
    )
    assert lacking.mean() == pytest.approx(np.average(gaps.mean(axis=0), weights=gaps.sum(axis=0)), abs=0.04)
    for observed, answer in parts:
        assert (answer.calls[answer.hidden] >= 0).all()
        assert (observed.calls[answer.hidden] < 0).all()


def test_chips_empty_wells_and_a_lacking_chromosome_are_no_gaps(mixed, tmp_path):
    gaps = np.zeros((120, 40), bool)
    gaps[:, 0] = True
    y = with_gaps(gaps | (np.arange(40) < 20))[:10]
    for herd in (mixed, population(tmp_path / "t.zarr", with_gaps(gaps), y)):
        with pytest.raises(InputError, match="no missing calls to imitate"):
            scenarios(herd, "gaps")


def test_the_gaps_of_another_file_are_copied(tmp_path):
    herd = population(tmp_path / "t.zarr", mosaics(samples=40, markers=123), mosaics(1, samples=40, markers=123))
    gaps = np.random.default_rng(0).random((2, 123, 12)) < 0.4
    like = write_vcf(tmp_path / "new.vcf", *map(with_gaps, gaps))
    for parts in hide(herd, "gaps", 3, like=like, targets=4):
        lacking = np.vstack([observed.calls < 0 for observed, _ in parts]).T
        assert len(got := lacking[lacking.any(axis=1)]) == 4
        assert all(own in np.vstack(gaps).T.tolist() for own in got.tolist())


def test_on_mixed_chips_both_sides_and_all_markers_are_the_dense_chips(mixed):
    replicates = hide(mixed, "array", 20, every=2, targets=10, dense_only=True)
    assert set(by_sample(replicates)) == set(range(30))
    for observed, answer in replicates[0]:
        assert observed.panel.shape == (100, 20, 2)
        assert observed.panel.min() >= 0
        assert (answer.markers % 6 < 5).all()
        assert observed.typed.tolist() == [True, False] * 50


def test_each_own_chip_is_a_scenario_on_the_markers_that_it_shares(mixed):
    middle, sparse = scenarios(mixed, "array", chip="each")
    assert [one.parameters.chip for one in (middle, sparse)] == ["120 markers", "20 markers"]
    assert "'120 markers' shares 80 of its 120 markers with '200 markers'" in middle.notes
    assert middle.design.plain
    observed, answer = hide(mixed, "array", chip=120)[0][0]
    assert observed.chip_index is None
    assert observed.typed.tolist() == (answer.markers % 2 == 1).tolist()
    with pytest.raises(InputError, match="there is no chip '50K'"):
        scenarios(mixed, "array", chip="50K")


def test_samples_that_know_more_come_along_unscored(mixed):
    (parts,) = hide(mixed, "array", chip=20, targets=5)
    observed, answer = parts[0]
    assert answer.targets[5:].tolist() == list(range(30, 40))
    assert observed.chip_typed.sum(axis=0).tolist() == [10, 40]
    assert answer.hidden.sum(axis=0).tolist() == [90] * 5 + [0] * 10
    assert (observed.calls[answer.hidden] < 0).all()
    assert 0 < error(parts) < 1


def test_a_dense_chip_with_too_few_samples_only_joins_the_panel(tmp_path):
    herd = population(tmp_path / "t.zarr", on_chips((ROWS >= 0, 2), (ROWS % 2 == 0, 30)))
    observed, _ = hide(herd, "array", every=3, targets=4)[0][0]
    assert observed.panel.shape == (60, 28, 2)


def test_another_files_chip_is_matched_by_name_or_site_and_brings_its_no_calls(tmp_path):
    herd = population(tmp_path / "t.zarr", mosaics(samples=40, markers=120))
    like = write_vcf(tmp_path / "new.vcf", mosaics(samples=20, markers=120, missing=0.2))
    lines = like.read_text().splitlines()
    records = [line.split("\t") for line in lines[4::4]]
    for number, record in enumerate(records):
        record[0] = "chr1"
        record[1 + number % 2] += "777"  # another position, or another name
    like.write_text("\n".join([*lines[:4], *map("\t".join, records)]).replace("ID=1>", "ID=chr1>") + "\n")
    observed, answer = hide(herd, "array", like=like, targets=20)[0][0]
    assert observed.typed.tolist() == (ROWS % 4 == 0).tolist()
    assert (observed.calls[observed.typed] < 0).mean() == pytest.approx(0.2, abs=0.05)
    assert not answer.hidden[observed.typed].any()


@pytest.mark.parametrize(("scored", "expected"), [("targets", [100, 0]), ("middle", [0, 60]), ("both", [100, 60])])
def test_a_middle_chip_leaves_targets_and_panel_as_they_were(scored, expected, tmp_path):
    herd = population(tmp_path / "t.zarr", mosaics(samples=40, markers=120))
    sides = {"every": 6, "targets": 5, "panel_size": 10}
    plain, of_plain = hide(herd, "array", **sides)[0][0]
    observed, answer = hide(herd, "array", **sides, middle_every=2, middle_size=25, scored=scored)[0][0]
    assert answer.hidden.sum(axis=0).tolist() == np.repeat(expected, [5, 25]).tolist()
    assert (observed.calls >= 0).sum(axis=0).tolist() == [20] * 5 + [60] * 25
    assert answer.targets[:5].tolist() == of_plain.targets.tolist()
    np.testing.assert_array_equal(observed.panel, plain.panel)
    everyone = np.hstack([answer.calls, observed.panel.sum(axis=2)])
    assert np.unique(everyone, axis=1).shape[1] == 40
    with pytest.raises(InputError, match="middle_size = 26"):
        scenarios(herd, "array", **sides, middle_every=2, middle_size=26)


def families(path, sizes):
    family = np.repeat(np.arange(len(sizes)), sizes)
    parents = text([(f"sire{number}", f"dam{number}") for number in family])
    genotypes = genotypes_of(mosaics(samples=len(family), markers=120), parent_id=parents)
    return Population(write_truth(path, [genotypes], origin="test"), ("1",)), family


@pytest.mark.parametrize("sizes", [[40, 12, 8], [20, 10, *[3] * 10]], ids=["few", "many"])
def test_a_cycle_of_replicates_scores_each_sample_once_without_its_family(sizes, tmp_path):
    herd, family = families(tmp_path / "t.zarr", sizes)
    everyone = next(herd.read()).call_genotype.transpose(1, 0, 2).tolist()
    replicates = hide(herd, "array", 6, every=4, targets=10, leave_out="family")
    assert by_sample(replicates) == dict.fromkeys(range(60), 90)
    assert all(sum(len(answer.targets) for _, answer in parts) == 10 for parts in replicates)
    for observed, answer in (part for parts in replicates for part in parts):
        panel = [everyone.index(own) for own in observed.panel.transpose(1, 0, 2).tolist()]
        assert panel == np.flatnonzero(~np.isin(family, family[answer.targets])).tolist()
        assert len(set(family[answer.targets])) == 1 or len(panel) >= 0.85 * 60
    other_chip = hide(herd, "array", 6, every=8, targets=10, leave_out="family")
    assert by_sample(other_chip[:2]).keys() == by_sample(replicates[:2]).keys()


def test_a_family_that_leaves_no_panel_is_refused(tmp_path):
    with pytest.raises(InputError, match="can leave 0 samples for a panel"):
        scenarios(families(tmp_path / "t.zarr", [20])[0], "array", every=4, leave_out="family")


@pytest.mark.parametrize(
    "content",
    [
        "s3\ns7\ns50\nx9\n",
        "\ufeffAnimal;Born\r\ns3;2020\r\ns7;2021\r\ns50;2021\r\nx9;2019\r\n",
        "f1 s3\nf1 s7\nf2 s50\nf2 x9\n",
    ],
)
def test_targets_come_from_a_list(content, mixed, tmp_path):
    (tmp_path / "list.csv").write_text(content, newline="")
    values = {"every": 2, "target_list": tmp_path / "list.csv"}
    assert set(by_sample(hide(mixed, "array", 2, **values))) == {3, 7}
    notes = "\n".join(scenarios(mixed, "array", **values)[0].notes)
    assert "not in the population: 'x9'" in notes
    assert "cannot be scored: 's50'" in notes


def test_mixtures_and_new_groups_are_set_against_the_plain_scenario(tmp_path):
    array = '[[scenarios]]\nmask = "array"\nevery = 6\ntargets = 6\n'
    body = (
        f'sample_info = "about.csv"\n{array}{array}middle_every = 2\nmiddle_size = [10, 5]\n{array}leave_out = "pen"\n'
    )
    (tmp_path / "about.csv").write_text("id,pen\n" + "".join(f"s{i},{i % 6}\n" for i in range(30)))
    campaign = write_campaign(tmp_path, f'{body}[[settings]]\nalgorithm = "knn"\n', "replicates = 3")
    run_here(plan_of(campaign))
    results = open_results(campaign)
    chosen = dict.fromkeys(results["scenario"].values.tolist(), "knn")
    mixtures, targets = contrasts.mixtures(results, chosen), contrasts.targets(results, chosen)
    assert mixtures["middle_size"].tolist() == [None, 5, 10]
    assert targets["leave_out"].tolist() == [None, "pen"]
    assert {*mixtures["reference"], *targets["reference"]} == {"herd array every=6 targets=6 panel_size=24"}
    assert mixtures["change"].tolist() == pytest.approx((mixtures["error"] - mixtures["error"][0]).tolist())
