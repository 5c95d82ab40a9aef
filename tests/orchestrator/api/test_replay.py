"""A task that is replayed, and scored again here in plain xarray, has the score that a worker stored."""

import itertools

import numpy as np
import pandas as pd
import pytest

import imputesweep
from campaigns import mosaics, write_vcf
from imputesweep import Campaign, InputError
from imputesweep.experiments.studies import BUILT_IN, STUDIES

CHIP = {"mask": "array", "every": 4, "targets": 6}
IMPUTATION = [
    {"mask": "random", "rate": 0.1},
    {"mask": "gaps"},
    CHIP,
    {"mask": "array", "every": 4, "targets": 6, "middle_size": 6, "middle_every": 2},
    {"mask": "array", "every": 4, "leave_out": "family"},
    {"mask": "reads", "depth": 1},
]
OWN = {
    "imputation": (IMPUTATION, ["mean", "major", "stochastic", "knn", "impute_knn", "ld_knn", "hmm"]),
    "phasing": (
        [{"mask": "windows", "markers": 5}, {"mask": "blocks", "max_kb": 2000, "short_spans": False}],
        ["em", "pl_em", "ee", "gibbs_dirichlet", "gibbs_coalescent", "hmm"],
    ),
    "prediction": (
        [{"mask": "folds", "trait": "yield", "folds": 2}],
        ["gblup", "rrblup", "ridge", "lasso", "elastic_net", "pls"],
    ),
    "association": ([{"mask": "qtl", "loci": 2, "threshold": 0.01, "every": 4, "panel_size": 20}], ["mixed_model"]),
}


def imputation_scores(task):
    truth, dosage = (task[name].values[task["mask"].values] for name in ("truth", "dosage"))
    return {
        "genotype_error": float((task["calls"] != task["truth"]).where(task["mask"]).mean()),
        "correlation": np.corrcoef(truth, dosage)[0, 1],
        "n_masked": len(truth),
    }


def phasing_scores(task):
    switches = pairs = 0
    for _, part in task.groupby("part"):
        agrees = (part["truth"] == part["haplotypes"]).isel(ploidy=0).values
        for sample, hidden in zip(agrees.T, part["mask"].values.T, strict=True):
            switches += np.count_nonzero(np.diff(sample[hidden]))
            pairs += max(hidden.sum() - 1, 0)
    return {"switch_error": switches / pairs, "n_pairs": pairs}


def prediction_scores(task):
    folds = task.to_dataframe().groupby("fold")
    varied = [fold["truth"].corr(fold["predicted"]) if fold["predicted"].std() > 1e-9 else 0 for _, fold in folds]
    return {"predictive_ability": np.mean(varied)}


def association_scores(task):
    return {
        "power": float((task["tags"] & task["significant"]).any("variants").mean()),
        "false_positives": int((task["significant"] & task["unlinked"]).sum()),
    }


@pytest.fixture
def herd(tmp_path):
    genotypes = [mosaics(seed, samples=40, markers=45) for seed in (1, 2)]
    for own in genotypes:
        own[::7, :5] = -1
    names = [f"s{i}" for i in range(40)]
    columns = {"family": np.arange(40) % 2, "sire": [""] * 38 + ["x"] * 2, "dam": ""}
    pd.DataFrame({"sample": names, **columns}).to_csv(tmp_path / "samples.csv", index=False)
    trait = genotypes[0].clip(0)[::5].sum(axis=(0, 2)) + np.random.default_rng(0).normal(size=40)
    pd.DataFrame({"line": names, "yield": trait}).to_csv(tmp_path / "trait.csv", index=False)
    path = write_vcf(tmp_path / "herd.vcf", *genotypes, separator="|")
    return {"path": path, "sample_info": tmp_path / "samples.csv", "phenotypes": tmp_path / "trait.csv"}


def assert_replays(herd, client, study, scenarios, settings):
    values = {"study": study, "populations": {"herd": herd}, "scenarios": scenarios, "settings": settings}
    campaign = Campaign(values, replicates=2, folder=herd["path"].with_name("herd.out"))
    results = imputesweep.run(campaign, client=client)
    assert (results["status"] == 1).all(), set(results["message"].values.ravel())
    for s, k in itertools.product(range(results.sizes["scenario"]), range(results.sizes["setting"])):
        stored = results.isel(scenario=s, setting=k, replicate=1)
        task = imputesweep.replay(campaign, scenario=s, setting=stored["setting"].item(), replicate=1)
        for name, value in globals()[f"{study}_scores"](task).items():
            assert value == pytest.approx(stored[name].item(), abs=1e-7), (task.attrs, name)
        for name in STUDIES[study].scores:
            assert task.attrs[name] == pytest.approx(stored[name].item(), abs=1e-7, nan_ok=True), (task.attrs, name)
    return campaign


@pytest.mark.parametrize("study", OWN)
def test_every_mask_and_built_in_algorithm(herd, client, study):
    assert_replays(herd, client, study, *OWN[study])


def test_whole_chromosomes_are_phased_again(herd, client):
    assert_replays(herd, client, "phasing", [{"mask": "phase", "individuals": 20}], ["hmm"])


@pytest.mark.needs("beagle", "minimac4")
def test_other_programs(herd, client):
    assert_replays(herd, client, "imputation", [CHIP], ["beagle", "minimac"])


def test_no_mask_or_algorithm_is_left_out_here():
    programs = {"beagle", "minimac", "command", "alphaimpute", "alphapeel"}
    for study in BUILT_IN:
        scenarios, settings = OWN[study]
        assert {one["mask"] for one in scenarios} >= STUDIES[study].masks.keys() - {"phase"}
        assert set(settings) >= STUDIES[study].algorithms.own.keys() - programs


def test_the_dataset_names_its_calls_and_a_changed_campaign_is_told(herd, client):
    campaign = assert_replays(herd, client, "imputation", [CHIP], ["major", "mean"])
    task = imputesweep.replay(campaign, setting="major")
    sample = task["sample_id"].values[0]
    genotype = mosaics(2, samples=40, markers=45)[3, int(sample[1:])]
    assert task["truth"].sel(variant_id="m2_3", sample_id=sample) == genotype.sum()
    assert (task["observed"].where(task["mask"], -1) == -1).all()

    for asked, message in [
        ({}, "has 2 settings, so name one"),
        ({"setting": 2}, "0 to 1"),
        ({"setting": 0, "replicate": 2}, "0 to 1"),
    ]:
        with pytest.raises(InputError, match=message):
            imputesweep.replay(campaign, **asked)
    with pytest.raises(InputError, match="has changed since its results"):
        imputesweep.replay(Campaign(campaign.values, campaign.folder, seed=2), setting=0)
