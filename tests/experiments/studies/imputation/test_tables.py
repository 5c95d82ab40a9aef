"""One campaign with a misplaced block, three breeds and two chips, and the tables and figures that it gives."""

import io
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import zarr
from typer.testing import CliRunner

import imputesweep
from campaigns import write_campaign, write_vcf
from imputesweep.experiments.applying import choice
from imputesweep.experiments.studies.imputation import breakdowns, contrasts
from imputesweep.orchestrator.campaign.reading import read_campaign
from imputesweep.orchestrator.cli import app
from imputesweep.orchestrator.running.driver import planned
from imputesweep.storage.results.layout import Status

CAMPAIGN = """sample_info = "breeds.csv"
[[scenarios]]
mask = "array"
every = 3
assembly = "right.csv"
[[scenarios]]
mask = "array"
every = [3, 6]
[[scenarios]]
mask = "array"
every = 3
groups = "breed"
target_group = "few"
targets = 5
panel = "A+E"
[[settings]]
algorithm = "hmm"
"""
MOVED = {"m1_100", "m1_101"}  # between two typed markers, and truly at the start of the chromosome
OWN = "herd array every=3 targets=19 panel_size=77 assembly=right.csv positions=own"


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    """Lines of two halves each. The breed `few` has the six founders of `kin`, and `far` has six others."""
    folder = tmp_path_factory.mktemp("tables")
    draws = np.random.RandomState(1)
    founders, copied = draws.randint(2, size=(120, 12)), draws.randint(6, size=(2, 96)) + 6 * (np.arange(96) >= 66)
    alleles = np.take_along_axis(founders, copied.repeat(60, axis=0), axis=1) ^ np.eye(120, 96, -2, int)  # no copies
    genotype = np.stack([alleles, alleles], axis=-1)
    order = [*range(2, 102), 0, 1, *range(102, 120)]
    write_vcf(folder / "herd.vcf", genotype[order])
    (folder / "right.csv").write_text(
        "marker,chr,bp\n" + "".join(f"m1_{i},1,{100_000 * (true + 1)}\n" for i, true in enumerate(order))
    )
    breeds = np.repeat(["few", "kin", "far"], [7, 59, 30])
    (folder / "breeds.csv").write_text("id,breed\n" + "".join(f"s{i},{breed}\n" for i, breed in enumerate(breeds)))
    imputesweep.run(path := write_campaign(folder, CAMPAIGN, "replicates = 6"), workers=1)
    return path


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def table(campaign, *arguments):
    return pd.read_csv(io.StringIO(command("table", campaign, *arguments)))


@pytest.mark.needs("time")
def test_a_misplaced_block_is_critical_and_the_right_map_wins(campaign):
    wrong, right = (
        table(campaign, "critical", "--scenario", OWN.replace("=own", f"={whose}")) for whose in ("own", "assembly")
    )
    assert set(wrong["marker"]) - set(right["marker"]) == MOVED and len(right) <= 1
    maps = table(campaign, "maps")
    assert maps["verdict"].tolist() == ["reference", "better"]
    assert maps["critical"].tolist() == [len(wrong), len(right)]


def test_panel_e_follows_its_trials_in_the_same_run_and_stays(campaign):
    panels = table(campaign, "panels").fillna({"other_group": ""}).set_index(["panel", "other_group"])
    assert panels.index.tolist() == [("A", ""), ("A+B", "far"), ("A+B", "kin"), ("A+E", "")]
    assert panels.loc[("A+E", ""), "verdict"] == panels.loc[("A+B", "kin"), "verdict"] == "better"
    added = panels.loc["A+B"]
    assert added.loc["far", "distance"] > added.loc["kin", "distance"]
    line = np.polyfit(added["distance"], added["change"], 1)
    assert table(campaign, "slopes").loc[0, ["slope", "intercept"]].tolist() == pytest.approx(line)
    plan, status = planned(read_campaign(campaign), retry_failed=False)
    assert not plan.waiting and (status == 1).all()


def test_check_and_status_tell_that_panel_e_is_still_to_come(campaign):
    fresh = write_campaign(campaign.parent, CAMPAIGN, "replicates = 6", "fresh.toml")
    assert "Not counted" in command("check", fresh) and "Not counted" not in command("check", campaign)
    planned(read_campaign(fresh), retry_failed=False)
    assert "unfinished" in command("status", fresh) and "unfinished" not in command("status", campaign)


def test_panels_of_one_size_are_set_against_the_a_of_that_size():
    sizes = [("A", 60), ("A+C", 60), ("A", 217), ("A+B", 317), ("A+E", 60)]
    families = contrasts._by_size(
        [SimpleNamespace(values={"panel": panel, "panel_size": size}) for panel, size in sizes]
    )
    found = {size: [one.values["panel"] for one in family] for size, family in families}
    assert found == {None: ["A", "A+B"], 60: ["A", "A+C", "A+E"]}


def test_markers_with_too_few_calls_for_a_verdict_are_told(campaign):
    scenario = table(campaign, "panels")["scenario"][0]
    sums = breakdowns.open_sums(imputesweep.open_results(campaign), "herd").sel(scenario=scenario, setting="hmm")
    assert breakdowns.unjudged(sums) == ""  # 5 targets x 6 replicates
    assert breakdowns.unjudged(sums // 2).startswith("80 of the 80 scored markers have under 20")


def test_apply_does_not_guess_the_targets_group_or_mix_assemblies(campaign):
    plan, _ = planned(read_campaign(campaign), retry_failed=False)
    scenarios = [choice.Candidate(s, "", one.values, "hmm") for s, one in enumerate(plan.layout.scenarios)]
    sums = imputesweep.open_results(campaign, population="herd")["marker_sums"]
    targets = choice.Likeness(density=0.33, missing=0)
    assert choice.nearest(scenarios[:8], targets, lambda: sums).index == 2
    with pytest.raises(imputesweep.InputError, match="its own panel or map"):
        choice.nearest(scenarios[4:7], targets, lambda: sums)
    with pytest.raises(imputesweep.InputError, match=r"those of right\.csv"):
        choice.check_applicable(scenarios[1])
    assert plan.scenarios[7].design.split.whole_panel().tolist() == list(range(66))


def test_chips_are_scored_on_the_markers_that_neither_holds(campaign):
    chips = table(campaign, "chips")
    markers = table(campaign, "markers", "--scenario", chips["scenario"][1])[np.arange(120) % 3 > 0]
    assert chips["shared_markers"].tolist() == [80, 80]
    assert chips["shared_error"][1] == pytest.approx(markers["wrong"].sum() / markers["hidden"].sum())


def test_every_breakdown_adds_up_to_the_scores(campaign):
    results = imputesweep.open_results(campaign).sel(scenario=OWN, setting="hmm")
    hidden, error = float(results["n_masked"].sum()), float(results["genotype_error"].mean())
    for name, column in {"markers": "error", "samples": "error", "frequency": "genotype_error"}.items():
        rows = table(campaign, name, "--scenario", OWN)
        assert rows["hidden"].sum() == hidden and (rows["hidden"] * rows[column]).sum() == pytest.approx(hidden * error)
    r2 = table(campaign, "r2", "--scenario", OWN)
    assert r2["markers"].sum() + r2["monomorphic_markers"].sum() == 6 * 80
    assert r2["markers_removed"][16] == pytest.approx(r2["markers"][:16].sum() / r2["markers"].sum())
    assert r2["error_of_removed"][16] > r2["error_of_kept"][16]
    with pytest.raises(imputesweep.InputError, match="needs scenarios that differ in `youngest`"):
        table(campaign, "targets")


def test_the_report_draws_them(campaign):
    command("report", campaign, "--scenario", OWN)
    page = (campaign.with_suffix(".out") / "report.html").read_text()
    titles = ["Maps", "Chips", "Reference panels in herd", "Adding one group to the panel", "Error by marker"]
    titles += ["Error against local LD", "What a cut-off removes", "LD by distance", "Groups of herd by breed"]
    assert [title for title in titles if f"<h4>{title}</h4>" not in page] == []


def test_smoothing_is_a_gaussian_mean_within_each_chromosome():
    rng, at = np.random.default_rng(1), np.arange(8000)
    chromosome, hidden = np.where(at < 5000, "1", "2"), rng.integers(0, 40, 8000)
    wrong = rng.binomial(hidden, np.where(at < 5000, 0.1 + 0.05 * np.sin(at / 100), 0.5))
    some = at[::99, None]
    weights = np.exp(-0.5 * ((some - at) / 48) ** 2) * (chromosome[some] == chromosome)
    found = breakdowns.smoothed(chromosome, hidden, wrong)[::99]
    np.testing.assert_allclose(found, weights @ wrong / (weights @ hidden), rtol=0.01)


@pytest.mark.needs("time")
def test_panel_e_is_chosen_again_when_its_failed_trials_succeed(campaign):
    panel_e = CAMPAIGN.split("[[scenarios]]")[-1].replace("hmm", "knn")
    body = f'sample_info = "breeds.csv"\n[[scenarios]]{panel_e}'
    read = read_campaign(write_campaign(campaign.parent, body, "replicates = 2", "retried.toml"))
    planned(read, retry_failed=False)
    zarr.open_array(read.store / "status")[:] = Status.FAILED
    imputesweep.run(read, workers=1, retry_failed=True)
    plan, status = planned(read, retry_failed=False)
    assert plan.scenarios[-1].design.split.panel_size > 2 and (status == Status.DONE).all()  # A alone has 2

    (read.store / "genotype_error" / "c.0.0.0").unlink()  # the choice then waits for the store to heal
    assert planned(read)[0].waiting
