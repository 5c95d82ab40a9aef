"""Campaigns that are made in Python."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import imputesweep
from campaigns import mosaics, write_campaign, write_vcf
from imputesweep import Campaign, InputError
from imputesweep.orchestrator.api.arguments import campaign_of
from imputesweep.orchestrator.planning.plan import make_plan
from imputesweep.orchestrator.planning.populations import load_populations

ALLELES = np.sort(np.concatenate([mosaics(1, missing=0.03), mosaics(2, missing=0.03)]), axis=2)
COUNTS = np.where(ALLELES[..., 0] < 0, np.nan, ALLELES.sum(axis=2))
PLACES = {"chromosome": np.repeat([1, 2], 60), "position": np.tile(np.arange(1, 61) * 100_000, 2)}
SAMPLES, MARKERS = [f"s{i}" for i in range(30)], [f"m{c}_{i}" for c in (1, 2) for i in range(60)]
VALUES = {
    "replicates": 4,
    "scenarios": [{"mask": "random", "rate": 0.1}],
    "settings": ["stochastic", {"algorithm": "knn", "k": np.array([1, 3])}],
}
SHIFT = 0


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_vcf(tmp_path / "herd.vcf", ALLELES[:60], ALLELES[60:])


def layout_of(campaign):
    checked = campaign_of(campaign)
    return make_plan(checked, load_populations(checked)).layout


def keys_of(campaign):
    layout = layout_of(campaign)
    return [(entry.label, entry.key) for entry in (*layout.scenarios, *layout.settings)]


def test_a_campaign_has_the_keys_of_its_toml_twin_whatever_holds_the_genotypes(tmp_path):
    twin = keys_of(write_campaign(tmp_path))
    places = pd.DataFrame({"marker": MARKERS, **PLACES})
    coordinates = {name: ("variants", values) for name, values in PLACES.items()}
    for genotypes in [
        "herd.vcf",
        {"path": tmp_path / "herd.vcf"},
        {"genotypes": COUNTS, **PLACES},
        {"genotypes": COUNTS.T, **PLACES},
        {"genotypes": COUNTS - 1, "coding": "-1/0/1", **PLACES},
        {"genotypes": np.nan_to_num(COUNTS, nan=9), "missing": 9, **PLACES},
        {"genotypes": ALLELES, **PLACES},
        xr.DataArray(COUNTS.T, coordinates, ["samples", "variants"]),
        {"genotypes": pd.DataFrame(COUNTS.T, SAMPLES, MARKERS), "map": places},
        imputesweep.open_truth("trial.out/truths/herd.zarr"),
    ]:
        campaign = Campaign(VALUES, populations={"herd": genotypes})
        assert keys_of(campaign) == twin
    (tmp_path / "written.toml").write_text(campaign.text)
    assert keys_of("written.toml") == twin


def test_a_dataset_keeps_its_genetic_map_and_its_pedigree():
    recipe = {"simulate": "families", "samples": 40, "markers": 100, "length": 50, "per_sire": 5}
    simulated = Campaign(VALUES, populations={"herd": recipe}, folder="simulated.out")
    layout_of(simulated)
    dataset = imputesweep.open_truth("simulated.out/truths/herd.zarr")
    dataset["variant_cm"] = dataset["variant_cm"] * 2
    truth = layout_of(Campaign(VALUES, populations={"herd": dataset})).truths["herd"]
    for name in ("variant_cm", "parent_id", "call_genotype"):
        np.testing.assert_array_equal(getattr(truth.read(), name), dataset[name])


@pytest.mark.parametrize(
    ("genotypes", "message"),
    [
        (COUNTS, r"shape \(120, 30\) can be read either way; give samples_in"),
        ({"genotypes": COUNTS + 0.5, **PLACES}, "lack either 0 or 2"),
        ({"genotypes": COUNTS - 1, **PLACES}, "may not be counts of 0, 1 and 2; give their coding"),
        ({"genotypes": np.nan_to_num(COUNTS, nan=9), **PLACES}, r"hold 9 for marker 0 and sample \d+"),
        ({"genotypes": COUNTS, "position": PLACES["position"]}, "`position` goes back at marker 60"),
        ({"genotypes": COUNTS, **PLACES, "samples": ["a"] * 3}, "`samples` has 3 values, and the genotypes need 30"),
        ({"genotypes": COUNTS, "position": np.arange(120) / 7}, "whole base pairs"),
        (xr.Dataset({"x": 1}), "the Dataset has no call_genotype"),
    ],
)
def test_genotypes_that_are_in_doubt_are_refused(genotypes, message):
    with pytest.raises(InputError, match=rf"imputesweep-herd.out: \[populations.herd\]: .*{message}"):
        Campaign(VALUES, populations={"herd": genotypes})


def test_scenarios_of_one_short_name_show_how_they_differ():
    scenarios = [{"mask": "random", "name": "gaps"}, {"mask": "array", "name": "chip", "every": [2, 4], "targets": 5}]
    layout = layout_of(VALUES | {"populations": {"herd": "herd.vcf"}, "scenarios": scenarios})
    assert [entry.label for entry in layout.scenarios] == ["gaps", "chip every=2", "chip every=4"]


def test_a_function_runs_on_the_users_client_resumes_and_follows_its_edits(client, monkeypatch, caplog):
    def constant(observed, genotype=0):
        return np.full(observed.calls.shape, genotype + SHIFT)

    values = VALUES | {"populations": {"herd": {"genotypes": COUNTS, **PLACES}}}
    values["settings"] = [{"algorithm": constant, "genotype": [0, 1]}]
    before = imputesweep.run(values, client=client)
    campaign = Campaign(values, replicates=5)
    assert imputesweep.check(campaign).to_run == 2

    monkeypatch.setitem(globals(), "SHIFT", 1)
    caplog.clear()
    after = imputesweep.run(campaign, client=client, progress=False)
    assert not [record for record in caplog.records if record.name.startswith("imputesweep")]
    assert client.status == "running"
    zeros, ones = before["genotype_error"].values[0]
    assert after["genotype_error"].values[0, 0, :4].tolist() == ones.tolist() != zeros.tolist()

    standing = imputesweep.status(campaign)
    assert standing.finished and standing.tasks.done == 10
    assert imputesweep.summary(campaign)["genotype"].tolist() in ([0, 1], [1, 0])
    by_sample = imputesweep.table(after, "samples", setting=1)
    assert by_sample["hidden"].sum() == after["n_masked"].sel(genotype=1).sum()


def test_a_function_imports_a_module_on_the_workers_and_a_failure_is_told(client, tmp_path, monkeypatch, caplog):
    (tmp_path / "my_tools.py").write_text("def fill(calls, by): return calls * 0 + 2 // by")
    monkeypatch.syspath_prepend(tmp_path)

    def mine(observed, by=1):
        import my_tools

        return my_tools.fill(observed.calls, by)

    values = VALUES | {"populations": {"herd": "herd.vcf"}, "settings": {"algorithm": mine, "by": [1, 0]}}
    results = imputesweep.run(values, client=client, progress=False)
    assert results["status"].values[0].tolist() == [[1] * 4, [2] * 4]
    assert "4 tasks failed" in caplog.text and "ZeroDivisionError" in caplog.text
    with pytest.raises(ZeroDivisionError):
        imputesweep.replay(values, setting=results["setting"][1])
    with pytest.raises(InputError, match="sums over all replicates"):
        imputesweep.table(results.isel(replicate=[0]), "samples")


def test_impute_takes_a_panel_in_memory(client):
    panel = {"genotypes": COUNTS[:, 6:].T, **PLACES}
    on_chip = {name: values[::2] for name, values in PLACES.items()}
    options = {"setting": "major", "samples_in": "rows", "client": client, **on_chip}
    samples = imputesweep.impute(COUNTS[::2, :6].T, "lifted.csv", panel=panel, **options)
    assert samples["imputed"].tolist() == (60 + np.isnan(COUNTS[::2, :6]).sum(axis=0)).tolist()


def test_impute_takes_an_array_and_a_function_and_returns_the_samples(client):
    def constant(observed, genotype=0):
        return np.full(observed.calls.shape, genotype)

    setting = {"algorithm": constant, "genotype": 2}
    options = {"samples": SAMPLES, "fill_all": True, "client": client, **PLACES}
    samples = imputesweep.impute(COUNTS, "filled.vcz", setting=setting, **options)
    assert samples["sample"].tolist() == SAMPLES
    assert samples["imputed"].tolist() == np.isnan(COUNTS).sum(axis=0).tolist()
    filled = xr.open_zarr("filled.vcz")["call_genotype"].sum("ploidy")
    np.testing.assert_array_equal(filled, np.nan_to_num(COUNTS, nan=2))


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"objective": "switch_error"}, "switch_error has no value in 'herd': it needs heterozygous"),
        ({"prices": {"chips": {"every=4": 9}, "wanted": 5}}, "wanted = 5: should be a fraction"),
        ({"prices": {"chips": {"every=4": 9}, "wanted": 0.1}}, "`same_markers = true` scores only some"),
    ],
)
def test_a_question_that_the_campaign_cannot_answer_is_refused(more, message):
    scenarios = [{"mask": "array", "every": 4, "same_markers": True}]
    with pytest.raises(InputError, match=message):
        imputesweep.check(VALUES | {"populations": {"herd": "herd.vcf"}, "scenarios": scenarios} | more)


def test_check_counts_all_that_a_search_may_run():
    search = {"algorithm": "knn", "k": {"linear": [1, 100]}, "search": 25}
    checked = imputesweep.check(VALUES | {"populations": {"herd": "herd.vcf"}, "replicates": 10, "settings": search})
    assert checked.tasks == 250
    assert checked.to_run == 25 * 2 + (1 + 5) * 8  # all are screened; the start and five finalists go on
