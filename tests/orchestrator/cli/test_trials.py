import io

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import imputesweep
from campaigns import mosaics, write_vcf
from imputesweep import InputError
from imputesweep.orchestrator.cli import app
from plans import plan_of
from support import CASES

CAMPAIGN = """study = "prediction"
replicates = 9
race = true
[populations.herd]
path = "herd.vcf"
phenotypes = "plots.csv"
line_column = "who"
[[scenarios]]
mask = "folds"
trait = "yield"
folds = 2
every = [1, 6]
[[settings]]
algorithm = "gblup"
weights = "none"
imputer = ["mean", "ld_knn"]
maf = [0.01, 0.45]
"""


def command(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def farm(tmp_path, monkeypatch):
    """The marker m2_18 is the trait's one locus."""
    genotypes = mosaics(1, 60), mosaics(2, 60)
    write_vcf(tmp_path / "herd.vcf", *genotypes)
    plots = pd.DataFrame({"who": [f"s{i}" for i in range(60)] * 2, "site": np.repeat(["north", "south"], 60)})
    noise = np.random.default_rng(1).normal(size=120)
    plots["yield"] = np.tile(3 * genotypes[1][18].sum(axis=1), 2) + np.repeat([0, 4], 60) + noise
    plots.replace("s0", "=1+1").to_csv(tmp_path / "plots.csv", index=False)
    (tmp_path / "trial.toml").write_text(CAMPAIGN)
    monkeypatch.chdir(tmp_path)
    return plots


def test_blues_writes_a_table_and_overwrites_nothing(farm, tmp_path):
    words = ["blues", "plots.csv", "--trait", "yield", "--line", "who"]
    table = pd.read_csv(io.StringIO(command(*words, "--covariance", "covariance.csv").stdout))
    assert table["line"][0] == "'=1+1"
    assert table["blue"].tolist() == pytest.approx(farm.groupby("who", sort=False)["yield"].mean().tolist())
    assert np.diag(pd.read_csv("covariance.csv", index_col=0)) == pytest.approx(table["standard_error"] ** 2)
    each = pd.read_csv(io.StringIO(command(*words, "--each-environment").stdout))
    assert each["blue"].tolist() == pytest.approx(farm["yield"].tolist())
    with pytest.raises(InputError, match="exists already"):
        command(*words, "--out", "covariance.csv")
    with pytest.raises(InputError, match="inputs are never written over"):
        command(*words, "--out", "plots.csv", "--force")


def test_scan_finds_the_locus_and_draws_it(farm, tmp_path):
    said = command("scan", "herd.vcf", "--phenotypes", "plots.csv", "--trait", "yield", "--out", "found").stdout
    top = pd.read_csv("found/scan.csv").nsmallest(1, "p").iloc[0]
    assert (top["marker"], top["chromosome"], top["position"], top["effect_allele"]) == ("m2_18", 2, 1_900_000, "G")
    assert top["effect"] == pytest.approx(3, abs=0.4)
    assert "The strongest is m2_18" in said
    assert all((tmp_path / "found" / name).read_bytes().startswith(b"\x89PNG") for name in ("manhattan.png", "qq.png"))


@pytest.mark.needs("time")
def test_a_race_on_predictive_ability_keeps_the_highest_and_reports_the_chips_cost(farm, tmp_path):
    results = imputesweep.run("trial.toml", workers=1)
    answer, ability = imputesweep.compare(results), results["predictive_ability"]
    assert not any("maf" in best for best in answer["best"].values)
    assert (answer["best_score"] > ability.sel(setting=results["maf"] > 0.4).mean(["setting", "replicate"]) + 0.1).all()
    assert (results["status"].sel(setting=results["maf"] > 0.4, replicate=8) == 3).all()
    preparing = results["preparation_seconds"].isel(replicate=0).where(results["imputer"] == "ld_knn", drop=True).values
    assert preparing[0, 0] == 0 < preparing[1, 0] == preparing[1, 1]  # none without a chip, and one for both models
    assert "overlap" in command("summary", "trial.toml").stdout
    command("report", "trial.toml")
    page = (tmp_path / "trial.out" / "report.html").read_text()
    assert all(title in page for title in ("Loss against chip density", "The same lines selected", "Further scores"))
    with pytest.raises(InputError, match="a prediction campaign delivers a table"):
        command("apply", "trial.toml", "--targets", "herd.vcf", "--out", "out.vcf.gz")


def test_a_site_with_a_stray_period_is_that_site():
    said = command("blues", CASES / "39_site_with_stray_period.csv", "--trait", "yield")
    assert pd.read_csv(io.StringIO(said.stdout), index_col="line")["blue"]["alder"] == pytest.approx(1290.295)
    assert "'North.' is read as 'North'" in said.stderr
    assert "2 environments: 'North' (12 plots), 'South' (12 plots)" in said.stderr


def test_the_options_that_messages_name_decide(tmp_path):
    (tmp_path / "plots.csv").write_text(
        "line;site;yield\na;x;1,100\nb;x;1,300\nk;x;1,200\nc;y;2,500\nd;y;2,700\nk;y;2,000\n"
    )

    def gap(*options):
        said = command("blues", tmp_path / "plots.csv", "--trait", "yield", *options)
        blue = pd.read_csv(io.StringIO(said.stdout), index_col="line")["blue"]
        return blue["c"] - blue["a"]

    with pytest.raises(InputError, match="--decimal"):
        gap()
    assert gap("--decimal", ",", "--environment", "") == pytest.approx(1.4)
    assert gap("--decimal", ".") == pytest.approx(0, abs=1e-6)
    assert gap("--decimal", ".", "--link-by", "checks") > 599


def test_a_scan_is_not_misled_by_sites_that_follow_a_marker(farm):
    """Each line has one plot, and its site depends on m1_5, which has no effect."""
    south = mosaics(1, 60)[5].sum(axis=1) + np.random.default_rng(1).normal(0, 0.3, 60) > 1.2
    plots = farm[:60].assign(site=np.where(south, "south", "north"), **{"yield": farm["yield"][:60] + 30 * south})
    plots.to_csv("plots.csv", index=False)

    def p_values(*options):
        words = ["--phenotypes", "plots.csv", "--trait", "yield", "--out", "found", "--force", *options]
        command("scan", "herd.vcf", *words)
        return pd.read_csv("found/scan.csv", index_col="marker")["p"]

    adjusted, ignored = p_values(), p_values("--environment", "")
    assert ignored["m1_5"] < 1e-4 < 0.01 < adjusted["m1_5"]
    assert adjusted["m2_18"] < 1e-6
    assert np.log(adjusted).tolist() == pytest.approx(
        np.log(p_values("--environment", "", "--covariate", "site")).tolist(), abs=1e-3
    )


def planned(folder, text=CAMPAIGN):
    (folder / "trial.toml").write_text(text)
    return plan_of(folder / "trial.toml")


def test_keys_follow_the_phenotypes_and_not_the_imputers_spelling(farm, tmp_path):
    before = planned(tmp_path, CAMPAIGN.replace('"mean"', '"hmm ne=1e3"'))
    farm.replace("s0", "=1+1").assign(**{"yield": farm["yield"] + 1}).to_csv("plots.csv", index=False)
    after = planned(tmp_path, CAMPAIGN.replace('"mean"', '"HMM err=auto ne=1000"'))
    assert [setting.key for setting in before.settings] == [setting.key for setting in after.settings]
    assert before.scenarios[0].key != after.scenarios[0].key


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"mean"', '"hmn"', "is no imputer; did you mean 'hmm'"),
        ('"mean"', '"hmm n=3"', "hmm has no parameter 'n'"),
        ('"mean"', '"hmm ne=-1"', "ne = '-1': should be greater than"),
        ('trait = "yield"', "", "trait is missing"),
        ('phenotypes = "plots.csv"\nline_column = "who"', "", "has no phenotypes"),
    ],
)
def test_a_bad_campaign_is_refused_before_it_runs(farm, tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        planned(tmp_path, CAMPAIGN.replace(old, new))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ('"sex"', ["sex"]),
        ("[]", [None]),
        ('["sex", "age"]', ["sex age"]),
        ('[[], ["sex"], ["sex", "age"], ["Age", "sex"]]', [None, "sex", "sex age"]),
        ('["sex", ["sex", "age"]]', ["sex", "sex age"]),
    ],
)
def test_a_list_of_covariates_is_one_scenario_and_a_list_of_lists_is_a_sweep(farm, tmp_path, given, expected):
    farm.assign(sex=["F", "M"] * 60, age=list(range(60)) * 2).to_csv("plots.csv", index=False)
    scenarios = planned(tmp_path, CAMPAIGN.replace("every = [1, 6]", f"covariates = {given}")).layout.scenarios
    assert [entry.values["covariates"] for entry in scenarios] == expected
    assert ["covariates" in entry.label for entry in scenarios] == list(map(bool, expected))


def test_further_terms_reach_blues_scan_and_campaigns(farm, tmp_path):
    """A slope along the field swamps the trait, until the plots' places are fitted."""
    place = np.random.default_rng(2).integers(8, size=120)
    farm.assign(place=place, **{"yield": farm["yield"] + 20 * place}).to_csv("plots.csv", index=False)
    words = ["plots.csv", "--trait", "yield", "--line", "who", "--fixed", "environment"]
    kinship = ["--first-stage", "refined_kinship", "--genotypes", "herd.vcf"]
    table = pd.read_csv(io.StringIO(command("blues", *words, "--row", "place", *kinship).stdout), index_col="line")
    assert table["blue"].corr(farm.groupby("who")["yield"].mean()) > 0.95
    options = {"line": "who", "plot_covariates": "place", "first_stage": "single_stage"}
    found = imputesweep.scan("herd.vcf", "plots.csv", "yield", **options).set_index("marker")
    assert found["p"].idxmin() == "m2_18"
    assert found["effect"]["m2_18"] == pytest.approx(3, abs=0.5)
    with pytest.raises(InputError, match="a single stage has no weights"):
        imputesweep.scan("herd.vcf", "plots.csv", "yield", weights="none", **options)

    keys = 'row_column = "place"\nfixed = "environment"\nline_column'
    (tmp_path / "trial.toml").write_text(CAMPAIGN.replace("line_column", keys))
    design = plan_of(tmp_path / "trial.toml").scenarios[0].design
    assert design.trial.terms == (("environment", "fixed"), ("row", "random"))


def test_groups_within_each_environment_are_laid_to_its_blocks(farm):
    farm.assign(block=np.tile(np.arange(60) // 20, 2)).to_csv("plots.csv", index=False)
    said = command("blues", "plots.csv", "--trait", "yield", "--line", "who", "--each-environment").stderr
    assert "north: by 'block', the lines form 3 groups that share no line" in said
    assert "if 'site' describes the lines" not in said


def test_a_wrong_keyword_is_told_from_a_reading_option(farm):
    with pytest.raises(InputError, match=r"unknown keyword 'plot_covariate'.*plot_covariates"):
        imputesweep.blues("plots.csv", "yield", plot_covariate="age")
    with pytest.raises(InputError, match=r"unknown keyword 'covariate'.*covariates"):
        imputesweep.scan("herd.vcf", "plots.csv", "yield", covariate="sex")
