"""A pedigree on its whole way: import, campaigns, tables, `impute` and `apply`."""

import io
import json
import sys
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from small_windows import cut_small

import bred
from campaigns import stored
from held_out import compare_with_truth, write
from imputesweep import open_truth
from imputesweep.experiments.contract.seeds import Seeds
from imputesweep.experiments.studies.imputation.study import IMPUTATION
from imputesweep.orchestrator.applying.request import Request
from imputesweep.orchestrator.applying.with_campaign import apply
from imputesweep.orchestrator.applying.without_campaign import impute
from imputesweep.orchestrator.campaign.reading import read_campaign
from imputesweep.orchestrator.clusters.cluster import local_cluster
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats.source import Source
from plans import plan_of, run_here
from support import heard, imputesweep

HERD = bred.herd(3, size=120, generations=3, markers=300, chromosomes=3)
CHIP = np.arange(900) % 6 == 0
ON_CHIP = '[[scenarios]]\nmask = "array"\nevery = 6\ntargets = 30\n'
WITH_AND_WITHOUT = '[[settings]]\nalgorithm = "hmm"\npedigree = [true, false]\n'


@pytest.fixture(scope="module")
def connect():
    with local_cluster(1) as cluster:
        yield lambda: nullcontext(cluster)


def with_wrong_sire(sample):
    parents = HERD.parents.copy()
    parents[sample, 0] = parents[sample + 40, 0]
    return replace(HERD, parents=parents)


def campaign(folder, body, herd=HERD, typed=slice(None), pedigree='pedigree = "pedigree.csv"'):
    write(folder / "herd.vcf", bred.genotypes(HERD).isel(samples=typed))
    bred.write_pedigree(folder / "pedigree.csv", herd)
    (folder / "herd.toml").write_text(f'replicates = 2\n[populations.herd]\npath = "herd.vcf"\n{pedigree}\n{body}')
    return folder / "herd.toml"


def lift(folder, connect, pedigree, out, setting=None):
    request = Request(Source(path=folder / "targets.vcf", pedigree=pedigree), folder / out, force=True)
    with heard() as told:
        impute(request, connect, panel=Source(path=folder / "panel.vcf"), setting=setting)
    return "\n".join(told)


def test_import_keeps_untyped_ancestors_and_lists_a_wrong_sire(tmp_path):
    campaign(tmp_path, "", with_wrong_sire(250), typed=~HERD.role(1))
    done = imputesweep("import", "herd.vcf", "--pedigree", "pedigree.csv", "--out", "herd.zarr", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    wrong = pd.read_csv(tmp_path / "herd.parentage.csv").query("finding == 'wrong'")
    assert wrong[["sample", "role"]].to_numpy().tolist() == [["a250", "sire"]]
    truth = open_truth(tmp_path / "herd.zarr")
    kept = dict(zip(truth["ancestor_id"].values, map(tuple, truth["ancestor_parent_id"].values), strict=True))
    assert kept.items() >= {(f"a{dam}", bred.records(HERD)[f"a{dam}"]) for dam in HERD.parents[HERD.last, 1]}


def test_impute_gains_by_a_pedigree_states_an_honest_error_and_names_a_wrong_sire(tmp_path, connect):
    given, truth = bred.write_files(tmp_path, with_wrong_sire(250), HERD.last, CHIP)
    lift(tmp_path, connect, None, "bare.vcf")
    told = lift(tmp_path, connect, tmp_path / "pedigree.csv", "out.vcf")
    bare, found = (compare_with_truth(tmp_path / out, given, truth) for out in ("bare.vcf", "out.vcf"))

    assert found.real < 0.5 * bare.real
    assert 1 / 1.3 < found.stated / found.real < 1.3
    assert "1 parent ruled out by the calls" in told
    assert pd.read_csv(tmp_path / "out.parentage.csv").query("finding == 'wrong'")["sample"].tolist() == ["a250"]
    assert 0 < found.samples["conflicts_before"].sum() <= found.samples["conflicts_after"].sum() < 0.003 * 900 * 120


def test_impute_names_a_wrong_sire_in_the_panel(tmp_path, connect):
    bred.write_files(tmp_path, with_wrong_sire(130), HERD.last, CHIP)
    assert "as sire of 'a130'" in lift(tmp_path, connect, tmp_path / "pedigree.csv", "out.vcf")


@pytest.mark.needs("AlphaPeel", "time")
def test_alphapeel_lifts_a_chip_with_a_pedigree_and_asks_for_one_without(tmp_path, connect):
    small = bred.herd(3, size=40, generations=3, markers=120)
    given, truth = bred.write_files(tmp_path, small, small.last, np.arange(120) % 4 == 0)
    with pytest.raises(InputError, match="alphapeel needs a pedigree"):
        lift(tmp_path, connect, None, "out.vcf", "alphapeel")
    lift(tmp_path, connect, tmp_path / "pedigree.csv", "out.vcf", "alphapeel")
    assert compare_with_truth(tmp_path / "out.vcf", given, truth).real < 0.15


@pytest.mark.needs("time")
def test_windows_leave_the_gain_of_a_pedigree(tmp_path, connect, monkeypatch):
    given, truth = bred.write_files(tmp_path, HERD, HERD.last, CHIP)
    lift(tmp_path, connect, tmp_path / "pedigree.csv", "whole.vcf")
    cut_small(monkeypatch, 100, near=10, far=10)
    lift(tmp_path, connect, tmp_path / "pedigree.csv", "cut.vcf")
    whole, cut = (compare_with_truth(tmp_path / out, given, truth) for out in ("whole.vcf", "cut.vcf"))
    assert 0 < abs(cut.real / whole.real - 1) < 0.15


@pytest.mark.needs("time")
def test_apply_finds_new_calves_in_the_campaigns_pedigree(tmp_path, connect):
    given, truth = bred.write_files(tmp_path, HERD, HERD.last, CHIP)
    path = campaign(tmp_path, ON_CHIP + 'dense_parents = "both"\n' + WITH_AND_WITHOUT, typed=~HERD.last)
    run_here(plan_of(path))
    with heard() as told:
        apply(read_campaign(path), Request(Source(path=tmp_path / "targets.vcf"), tmp_path / "out.vcf"), connect)
    found = compare_with_truth(tmp_path / "out.vcf", given, truth)
    assert "Pedigree: 120 samples with both parents typed, 0 with one and 0 with neither." in told
    assert found.real < 0.03
    assert 1 / 1.3 < found.stated / found.real < 1.3


@pytest.mark.parametrize(("dense", "kept"), [("both", [1, 1]), ("sire", [1, 0]), ("dam", [0, 1]), ("neither", [0, 0])])
def test_the_last_generation_is_on_the_chip_with_the_parents_that_were_asked_for(dense, kept, tmp_path):
    plan = plan_of(campaign(tmp_path, f'{ON_CHIP}dense_parents = "{dense}"\npanel_size = 60\n{WITH_AND_WITHOUT}'))
    (scenario,) = plan.scenarios
    observed, _ = next(iter(IMPUTATION.masks["array"].hide(scenario.population, Seeds(1, 0), scenario.design)))
    is_dense = np.isin(observed.pedigree[observed.pedigree_row], observed.panel_pedigree_row)
    assert is_dense.mean(axis=0).tolist() == kept
    assert not np.isin(observed.pedigree_row, observed.pedigree).any()


def test_dense_parents_without_a_pedigree_is_refused(tmp_path):
    with pytest.raises(InputError, match="give the population a `pedigree`"):
        plan_of(campaign(tmp_path, f'{ON_CHIP}dense_parents = "both"\n{WITH_AND_WITHOUT}', pedigree=""))


@pytest.mark.needs("time")
def test_another_pedigree_repeats_only_the_tasks_that_use_it(tmp_path):
    body = ON_CHIP + WITH_AND_WITHOUT + '[[settings]]\nalgorithm = "major"\n'
    assert run_here(plan_of(campaign(tmp_path, body, pedigree=""))) == 6
    before = stored(tmp_path / "herd.toml")["genotype_error"].values[0]
    assert run_here(plan_of(campaign(tmp_path, body))) == 2
    after = stored(tmp_path / "herd.toml")["genotype_error"].values[0]
    assert (after[0] < before[0]).all()
    assert np.array_equal(after[1:], before[1:])
    assert run_here(plan_of(campaign(tmp_path, body, with_wrong_sire(250)))) == 2
    assert run_here(plan_of(campaign(tmp_path, body))) == 0


@pytest.mark.needs("time")
def test_init_designs_by_the_pedigree_and_the_table_has_errors_by_typed_relatives(tmp_path):
    campaign(tmp_path, "").unlink()
    done = imputesweep("init", "herd.vcf", "--pedigree", "pedigree.csv", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert 'dense_parents = "both"' in (tmp_path / "herd.toml").read_text()

    run_here(plan_of(campaign(tmp_path, ON_CHIP.replace("30", "100") + '[[settings]]\nalgorithm = "hmm"\n')))
    table = pd.read_csv(io.StringIO(imputesweep("table", "herd.toml", "relatives", cwd=tmp_path).stdout))
    error = table[table["offspring"] == "none"].set_index("parents")["error"]
    assert error["both"] < 0.7 * error["neither"]
    assert (
        table["wrong"].sum()
        == stored(tmp_path / "herd.toml", "populations/herd")["sample_sums"].sel(count="wrong").sum()
    )


def test_simulated_families_obey_mendel_and_their_pedigree_helps(tmp_path):
    population = '[populations.herd]\nsimulate = "families"\nsamples = 180\ngenerations = 3\nmarkers = 200\n'
    (tmp_path / "herd.toml").write_text(
        f'replicates = 1\n{population}{ON_CHIP}dense_parents = "both"\n{WITH_AND_WITHOUT}'
    )
    plan = plan_of(tmp_path / "herd.toml")
    truth = plan.scenarios[0].population.truth
    alleles, parents = truth.read("1").call_genotype, truth.pedigree.typed_parents[60:]
    assert (alleles[:, 60:, :, None] == alleles[:, parents]).any(axis=3).all()
    run_here(plan)
    used, ignored = stored(tmp_path / "herd.toml")["genotype_error"].values.ravel()
    assert used < 0.7 * ignored


def test_a_command_gets_the_pedigree_under_the_names_of_its_files(tmp_path):
    script = f"import shutil, sys; shutil.copy(sys.argv[1], {str(tmp_path / 'got.txt')!r}); shutil.copy(*sys.argv[2:])"
    words = [sys.executable, "-c", script, "{pedigree}", "{targets}", "{out}"]
    setting = f'[[settings]]\nalgorithm = "command"\ncommand = {json.dumps(words)}\n'
    run_here(plan_of(campaign(tmp_path, f'{ON_CHIP}dense_parents = "sire"\n{setting}')))
    got = pd.read_csv(tmp_path / "got.txt", sep=" ", names=["id", "sire", "dam"], dtype=str)
    targets = got[got["id"].str.startswith("target")]
    assert len(targets) == 30
    assert targets["sire"].str.startswith("panel").all()
    assert targets["dam"].str.startswith("untyped").all()
