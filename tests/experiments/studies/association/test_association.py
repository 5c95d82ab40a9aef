from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import minimize_scalar

from campaigns import mosaics, population
from field_trials import REFERENCES, write_mice_trait
from imputesweep.experiments.contract.seeds import Seeds
from imputesweep.experiments.mixed_models.first_stage import line_means
from imputesweep.experiments.mixed_models.kinship import MarkerSet, kinship, marker_scales
from imputesweep.experiments.mixed_models.second_stage import genetic_variances
from imputesweep.experiments.studies.association.masks import Answer, QtlMask, design_qtl, hide_qtl
from imputesweep.experiments.studies.association.real_trait import scan
from imputesweep.experiments.studies.association.scan import MixedModel, Scan, scan_trial
from imputesweep.experiments.studies.association.study import ASSOCIATION
from imputesweep.storage.formats.source import Source
from imputesweep.storage.metadata.phenotypes import PhenotypeFile


@pytest.fixture(scope="module")
def herd(tmp_path_factory):
    return population(
        tmp_path_factory.mktemp("herd") / "herd.zarr", *(mosaics(seed, 80, 150, 0.01) for seed in range(4))
    )


def trials(herd, replicates, **mask):
    design, _ = design_qtl(herd, QtlMask(**mask))
    return [next(hide_qtl(herd, Seeds(1, replicate), design)) for replicate in range(replicates)]


def mean_scores(parts, **given):
    tallies = [ASSOCIATION.score(answer, scan_trial(observed, MixedModel(**given))) for observed, answer in parts]
    return ASSOCIATION.finish(np.mean([tally.totals for tally in tallies], axis=0))


def test_the_scan_is_gemmas(data, tmp_path):
    phenotypes = PhenotypeFile(phenotypes=write_mice_trait(data, tmp_path / "cd8.csv"))
    source = Source(path=data / "mice_hs" / "mouse_hs1940.bed")
    model = MixedModel(max_missing=0.05)
    found = scan(source, phenotypes, "cd8", [], model, rule="keep").set_index("marker")
    expected = pd.read_csv(REFERENCES / "gemma_mice.csv", index_col="rs")
    found = found.loc[expected.index]
    assert np.log10(found["p"]).tolist() == pytest.approx(np.log10(expected["p_wald"]).tolist(), abs=0.02)
    assert found["effect"].abs().tolist() == pytest.approx(expected["beta"].abs().tolist(), abs=5e-4)
    assert found["standard_error"].tolist() == pytest.approx(expected["se"].tolist(), rel=2e-3)


@pytest.mark.parametrize("weights", ["none", "diagonal", "full"])
def test_each_test_is_a_mixed_model_fitted_outright(herd, weights):
    ((observed, answer),) = trials(herd, 1, loci=1, unbalanced=0.5)
    covariate = np.random.default_rng(0).normal(size=(80, 1))
    found = scan_trial(replace(observed, covariates=covariate), MixedModel(weights=weights))
    calls, markers, means = observed.genotypes, found.markers, line_means(observed.trial)
    related, y = kinship(markers, calls, marker_scales(markers, calls, "habier")), means.value
    fixed, noise = np.column_stack([np.ones(80), covariate]), np.eye(80)
    if (errors := means.errors(observed.lines, weights)) is not None:
        noise = errors + genetic_variances(related, y, fixed, errors)[1] * noise
    for i in [0, 100, *np.searchsorted(markers.rows, answer.loci)]:
        x = np.column_stack([markers.centred(calls)[i], fixed])

        def fitted(log_ratio, x=x):
            inverse = np.linalg.inv(np.exp(log_ratio) * related + noise)
            information = x.T @ inverse @ x
            effects = np.linalg.solve(information, x.T @ inverse @ y)
            rest = y @ inverse @ (y - x @ effects)
            deviance = np.linalg.slogdet(information)[1] - np.linalg.slogdet(inverse)[1] + 77 * np.log(rest)
            return deviance, effects[0], np.sqrt(np.linalg.inv(information)[0, 0] * rest / 77)

        _, effect, error = fitted(minimize_scalar(lambda value: fitted(value)[0], bounds=(-11, 11)).x)
        assert (found.effect[i], found.standard_error[i]) == pytest.approx((effect, error), rel=5e-3, abs=5e-4)
        assert np.log(found.p[i]) == pytest.approx(np.log(2 * stats.t.sf(abs(effect / error), 77)), rel=0.02, abs=0.01)


def test_a_marker_that_a_covariate_explains_is_not_tested(herd):
    ((observed, answer),) = trials(herd, 1, loci=1)
    markers = scan_trial(observed, MixedModel()).markers
    covariate = markers[markers.rows == answer.loci[0]].centred(observed.genotypes).T.astype(float)
    assert answer.loci[0] not in scan_trial(replace(observed, covariates=covariate), MixedModel()).markers.rows


def test_null_traits_hold_the_level(herd):
    found = mean_scores(trials(herd, 25, loci=1, explained=0, unbalanced=0.6))
    assert 0.04 < found["false_positive_rate"] < 0.06
    assert 0.9 < found["inflation"] < 1.1


def test_blues_estimate_effects_fairly_and_blups_shrink_them(herd):
    parts = trials(herd, 10, loci=1, heritability=0.3, unbalanced=0.6, threshold=0.001)
    blue, blup = mean_scores(parts), mean_scores(parts, first_stage="blup")
    assert (blue["power"], blue["inflation"]) == pytest.approx((1, 0.904), abs=0.003)  # or raise the revision
    assert abs(blue["effect_bias"]) < 0.15 < 0.3 < -blup["effect_bias"]


def test_trials_and_chips_share_a_replicates_trait(herd):
    (whole, answer), (thin, same), (chip, _) = (
        trials(herd, 1, **mask)[0] for mask in ({}, {"unbalanced": 0.6}, {"every": 5})
    )
    assert np.array_equal(answer.effects, same.effects)
    assert np.isin(thin.trial.value, whole.trial.value).all()
    assert set(np.bincount(thin.trial.line)) == set(range(1, 9))
    assert np.array_equal(chip.trial.value, whole.trial.value)
    assert chip.on_chip.sum() == 60
    assert (chip.genotypes[1::5][:, chip.on_chip] < 0).all()
    assert np.array_equal(chip.genotypes[::5], whole.genotypes[::5])


def test_without_an_imputer_the_chips_markers_alone_are_scanned(herd):
    ((observed, _),) = trials(herd, 1, every=5, panel_size=75)
    algorithm = ASSOCIATION.algorithms["mixed_model"]
    found = algorithm.run(observed, np.random.default_rng(0), algorithm.parameters(imputer="none"))
    assert set(found.markers.rows % 5) == {0}


def test_scores_of_a_case_on_paper():
    rows = np.array([0, 1, 2, 4, 5, 6])  # marker 3 was not tested
    found = Scan(
        MarkerSet(rows, rows, rows, rows),
        np.array([1.0, 0, -3, 0, 0, 0]),
        rows,
        np.array([0.2, 1e-9, 0.01, 1e-8, 0.5, 0.9]),
    )
    answer = Answer(
        np.array([0, 2]), np.array([2.0, -3]), [np.array([0, 1]), np.array([2, 3])], np.arange(7) > 2, 1e-6, 7
    )
    assert ASSOCIATION.finish(ASSOCIATION.score(answer, found).totals) == pytest.approx(
        {"power": 0.5, "false_positives": 1, "false_positive_rate": 1 / 3, "inflation": 1, "effect_bias": -0.25}
        | {"markers_typed": 7}
    )
