"""Folds by family and by year."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from campaigns import mosaics, population
from imputesweep.experiments.contract.seeds import Seeds
from imputesweep.experiments.statistics.intervals import Scores, interval
from imputesweep.experiments.statistics.shifts import shift_names
from imputesweep.experiments.studies.prediction import scores
from imputesweep.experiments.studies.prediction.folds import Answer, LinearModel, Prediction
from imputesweep.experiments.studies.prediction.masks import FoldsMask, design_folds, hide_folds
from imputesweep.experiments.studies.prediction.splitting import group_lines, split_lines
from imputesweep.storage.errors import InputError
from imputesweep.storage.metadata.phenotypes import PhenotypeFile

N = 48
LINE = np.arange(N)


@pytest.fixture(scope="module")
def herd(tmp_path_factory):
    """Eight families and two checks. Each line enters the trial in one of four years, and stays to its end."""
    folder = tmp_path_factory.mktemp("herd")
    plots = [(line, year) for line in LINE for year in range(2018 + line // 12, 2022)]
    table = pd.DataFrame(
        {
            "line": [f"s{line}" for line, _ in plots],
            "year": [year for _, year in plots],
            "family": [f"F{line % 8}" if line > 1 else "" for line, _ in plots],
            "half": [line % 2 for line, _ in plots],
            "sower": [f"by {year}" for _, year in plots],
            "yield": np.random.default_rng(1).normal(size=len(plots)),
        }
    )
    table.to_csv(folder / "plots.csv", index=False)
    file = PhenotypeFile(phenotypes=folder / "plots.csv", environment_column=("year",), link_by="checks")
    return replace(population(folder / "herd.zarr", mosaics(1, N), mosaics(2, N)), phenotypes=file)


def folds(herd, replicate=0, **parameters):
    design, _ = design_folds(herd, FoldsMask(trait="yield", **parameters))
    return list(hide_folds(herd, Seeds(1, replicate), design))


@pytest.mark.parametrize(("asked", "made"), [(10, 8), (3, 3)])
def test_no_family_helps_to_predict_itself(herd, asked, made):
    parts = folds(herd, fold_by="family", folds=asked)
    assert len(parts) == made
    assert sorted(np.concatenate([answer.lines for _, answer in parts])) == LINE[2:].tolist()
    for fold, answer in parts:
        assert fold.lines[:2].tolist() == [0, 1] and set(fold.lines[2:] % 8).isdisjoint(answer.lines % 8)


def test_forwards_neither_later_lines_nor_later_plots_train(herd):
    parts = folds(herd, fold_by="year", forward=True, folds=2, every=3)
    assert sorted(answer.lines[0] for _, answer in parts) == [24, 36]
    for fold, answer in parts:
        first = answer.lines[0]
        assert fold.lines.tolist() == LINE[:first].tolist()
        assert fold.trial.environment.max() == first // 12 - 1
        assert fold.gaps.chromosomes[0].panel.shape[1] == first


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"fold_by": "famly"}, "has no column 'famly'"),
        ({"fold_by": "half"}, "needs 3 groups"),
        ({"fold_by": "sower"}, "the line 's0' is in"),
        ({"fold_by": "family", "forward": True}, "forward needs numbers"),
        ({"forward": True}, "forward needs `fold_by`"),
    ],
)
def test_groups_that_make_no_folds_are_refused(herd, parameters, message):
    with pytest.raises(InputError, match=message):
        folds(herd, **parameters)


def covered(n_groups, forward, traits=150, size=12, replicates=4):
    """The share of noise traits whose interval holds 0, with a model that sums the relatives' values."""
    rng, of_line = np.random.default_rng(n_groups), np.arange(n_groups).repeat(size)
    names = list(map(str, range(n_groups)))
    grouping, _ = group_lines(names, of_line, column="group", folds=10, forward=forward, needed=10)
    n_folds = min(10, len(grouping.tested))
    splits = [split_lines(len(of_line), n_folds, grouping, Seeds(1, replicate)) for replicate in range(replicates)]
    markers, values = rng.normal(size=(len(of_line), 30)), rng.normal(size=(traits, len(of_line)))
    kinship, model = markers @ markers.T, LinearModel(0.0, np.zeros(0), np.zeros(0))

    def task(value, own):
        totals = 0
        for number, one in enumerate(own):
            predicted, known = kinship[one.held][:, one.training] @ value[one.training], value[one.training]
            calls = np.zeros((0, len(predicted)))
            answer = Answer(value[one.held], known, calls, 0, number, n_folds, one.held.nonzero()[0], grouping.widening)
            totals = totals + scores.score(answer, Prediction(model, predicted, known, {})).totals
        found = scores.finish(totals)
        return [found[name] for name in ["predictive_ability", *shift_names("predictive_ability")]]

    found = np.array([[task(value, own) for own in splits] for value in values])
    _, low, high = interval(Scores(found[..., 0], found[..., 1:]))
    return np.mean((low <= 0) & (high >= 0))


@pytest.mark.parametrize(("n_groups", "forward"), [(3, False), (3, True)])
def test_intervals_from_a_few_groups_hold_the_truth(n_groups, forward):
    assert covered(n_groups, forward) >= 0.92
