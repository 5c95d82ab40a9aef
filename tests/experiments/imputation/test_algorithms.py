"""What every entry of the imputation study's table must do, and the simple algorithms in particular."""

from collections import Counter

import numpy as np
import pytest
from sklearn.impute import KNNImputer

from campaigns import mosaics, population
from imputesweep import check_algorithm
from imputesweep.experiments.contract.observed import Observed
from imputesweep.experiments.contract.seeds import Seeds, named_rng
from imputesweep.experiments.imputation import knn, naive
from imputesweep.experiments.studies import STUDIES
from imputesweep.experiments.studies.imputation.study import IMPUTATION
from support import BEAGLE_JAR

QUICK_BEAGLE = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-jar", str(BEAGLE_JAR), "nthreads=1", "ne=100"]
NEEDS = {"beagle": ["beagle"], "minimac": ["minimac4"], "command": ["beagle"]}
ALGORITHMS = [
    pytest.param(name, marks=pytest.mark.needs(*NEEDS.get(name, [])))
    for name in IMPUTATION.algorithms
    if not name.startswith("alpha")  # test_alpha.py has those, so that each is compiled once
]
GIVEN = {"command": {"command": [*QUICK_BEAGLE, "gt={targets}", "ref={panel}", "out={prefix}", "seed={seed}"]}}


def run(name, observed):
    algorithm = IMPUTATION.algorithms[name]
    parameters = algorithm.parameters(**GIVEN.get(name, {}))
    if observed.panel is not None and algorithm.preparation:
        phaser = algorithm.preparation(parameters)
        observed = phaser.run(observed, named_rng(1)).into(observed)
    return algorithm.run(observed, named_rng(2), parameters)


def error(answer, estimate):
    return IMPUTATION.finish(IMPUTATION.score(answer, estimate).totals)["genotype_error"]


@pytest.mark.parametrize("name", ALGORITHMS)
def test_contract(name):
    check_algorithm(IMPUTATION.algorithms[name], **GIVEN.get(name, {}))


@pytest.mark.parametrize("name", [one for one in ALGORITHMS if one.values[0] not in IMPUTATION.baselines])
@pytest.mark.parametrize(
    ("mask", "values", "inbred"), [("random", {"rate": 0.1}, True), ("array", {"every": 2}, False)]
)
def test_every_call_is_filled_and_better_than_by_chance(name, mask, values, inbred, tmp_path):
    algorithm = IMPUTATION.algorithms[name]
    if "panel" in algorithm.needs:
        mask, values = "array", {"every": 2}
    genotype = mosaics(samples=50, missing=0.03, inbred=inbred)
    genotype[5], genotype[6] = -1, 0  # a marker with no calls, and one that does not vary
    herd, mask = population(tmp_path / "t.zarr", genotype, phased=False), IMPUTATION.masks[mask]
    ((observed, answer),) = mask.hide(herd, Seeds(1, 0), mask.design(herd, mask.parameters(**values))[0])

    estimate = run(name, observed)
    assert np.isin(estimate.calls, (0, 1, 2)).all()
    if name != "impute_knn":  # which averages markers whichever allele they count, and is held to R's numbers
        assert error(answer, estimate) < error(answer, run("stochastic", observed))
    if algorithm.program and observed.panel is not None:
        assert estimate.r2.min() < estimate.r2[~observed.typed].max()


@pytest.mark.parametrize("study", STUDIES.values(), ids=STUDIES)
def test_parameters_can_be_coordinates_of_the_results(study):
    of_masks, of_algorithms = (
        {name for entry in table.values() for name in entry.parameters.model_fields}
        for table in (study.masks, study.algorithms)
    )
    taken = {"method", "tolerance", "drop", "base", "population", "mask", "algorithm", "status", *study.scores}
    assert not of_masks & of_algorithms
    assert not (of_masks | of_algorithms) & taken


def targets(calls):
    calls = np.array(calls, np.int8)
    return Observed(np.arange(len(calls)), np.arange(len(calls)) / 10, calls, np.ones(len(calls), bool))


def test_mean_and_major_on_paper():
    observed = targets([[0, 0, 0, 2, 2, -1], [1, 1, 2, -1, -1, -1]])
    assert run("mean", observed).dosage[:, -1].tolist() == pytest.approx([0.8, 4 / 3])
    assert run("major", observed).calls[:, -1].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("known", "shares"), [([0] * 3 + [2], [3 / 4, 0, 1 / 4]), ([0] * 9 + [1] * 6 + [2], [9 / 16, 6 / 16, 1 / 16])]
)
def test_stochastic_draws_one_allele_for_inbred_lines_and_two_for_others(known, shares):
    drawn = naive.stochastic(targets([known + [-1] * 20_000]), named_rng(1), None).calls[0, len(known) :]
    assert np.bincount(drawn, minlength=3) / len(drawn) == pytest.approx(shares, abs=0.01)


@pytest.mark.parametrize("neighbours", ["samples", "markers"])
def test_knn_equals_a_plain_loop_and_scikit_learn(neighbours, monkeypatch):
    monkeypatch.setattr(knn, "_CELLS_AT_ONCE", 500)
    rng = np.random.default_rng(3)
    rows = np.where(rng.random((25, 300)) < 0.2, np.nan, rng.integers(3, size=(25, 300)))
    calls = np.nan_to_num(rows, nan=-1)
    flip = np.transpose if neighbours == "samples" else np.asarray
    estimate = knn.impute(targets(flip(calls)), None, knn.Knn(k=4, neighbours=neighbours))
    reference = KNNImputer(n_neighbors=4).fit_transform(rows)
    for row, column in np.argwhere(np.isnan(rows)):
        distance = np.nanmean((rows - rows[row]) ** 2, axis=1)
        donors = [i for i in np.argsort(distance, kind="stable") if not np.isnan(rows[i, column])]
        votes = rows[donors[:4], column].tolist()
        most = max(Counter(votes).values())
        assert flip(estimate.calls)[row, column] == next(
            v for i, v in enumerate(votes) if votes[: i + 1].count(v) == most
        )
        if distance[donors[3]] != distance[donors[4]]:  # scikit-learn breaks ties in its own way
            assert flip(estimate.dosage)[row, column] == pytest.approx(reference[row, column])
