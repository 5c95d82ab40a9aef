import csv
import inspect
import io
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

import imputesweep
from campaigns import NAIVE, RANDOM, write_campaign
from imputesweep.experiments.contract.situation import MapFacts
from imputesweep.experiments.report.standings import standings
from imputesweep.orchestrator.api.command_lines import commands
from imputesweep.orchestrator.api.sources import Reading
from imputesweep.orchestrator.cli import app, demo
from made_up_results import made_up
from support import CASES


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    path = write_campaign(
        tmp_path_factory.mktemp("decide"), RANDOM.replace("0.1", "[0.1, 0.3]") + NAIVE, name="a b.toml"
    )
    path.write_text(path.read_text().replace("populations.herd", 'populations."=1+1"'))
    imputesweep.run(path, workers=1)
    return path


def test_run_summary_and_compare_end_with_the_answer(campaign):
    best = imputesweep.compare(imputesweep.open_results(campaign))["best"].values[-1]
    for name in ("run", "summary", "compare"):
        ending = command(name, campaign).stdout.split("\n\n")[-1]
        assert f"`{best}` is best: its genotype error is" in ending


def test_json_is_strict_and_says_what_the_functions_do(campaign):
    def printed(name):
        return json.loads(command(name, campaign, "--json").stdout, parse_constant=pytest.fail)

    status, rows, answer = printed("status"), printed("summary"), printed("compare")
    assert (status["finished"], status["tasks"]["done"], status["driver"], status["failures"]) == (
        True,
        24,
        "ended",
        [],
    )
    assert [row["genotype_error"] for row in rows] == imputesweep.summary(campaign)["genotype_error"].tolist()
    assert {row["population"] for row in rows} == {"=1+1"} and {row["k"] for row in rows} == {None, 1, 3}
    comparison = imputesweep.compare(imputesweep.open_results(campaign))
    assert [one["best"] for one in answer["scenarios"]] == comparison["best"].values.tolist()
    assert [one["verdict"] for one in answer["settings"]] == comparison["verdict"].values.ravel().tolist()


def test_every_command_and_option_has_its_python_form():
    renamed = {
        "marker_map": "map",
        "covariate": "covariates",
        "plot_covariate": "plot_covariates",
        "files": "genotypes",
    }
    of_the_terminal = {"csv", "json"}
    for name, one in get_command(app).commands.items():
        if name not in ("demo", "drive"):
            function = getattr(imputesweep, name.replace("import", "import_genotypes"))
            taken = {*inspect.signature(function).parameters, "campaign"}
            taken |= Reading.__annotations__.keys() if "reading" in taken else set()
            taken |= {"out", "covariance", "force"} if name == "blues" else set()  # it returns both tables
            options = {option.name for option in one.params} - of_the_terminal
            assert [own for own in options if not {own, renamed.get(own)} & taken] == [], name


def test_after_a_race_a_setting_has_one_error_wherever_it_is_shown(tmp_path):
    path = write_campaign(tmp_path, RANDOM + NAIVE, "replicates = 15\nrace = true")
    results = imputesweep.run(path, workers=1)
    answer = imputesweep.compare(results).isel(scenario=0)
    best = answer["best"].item()
    assert answer["error"].sel(setting=best) == answer["fresh_error"] != answer["best_error"]
    errors = {label: f"{100 * error:.1f}" for label, error in answer["error"].to_pandas().items()}
    headline = f"its genotype error is {errors[best]}%"

    for name in ("run", "summary", "compare"):
        printed = command(name, path).stdout
        assert headline in printed
        assert all(re.search(rf"^{label} +{error} ", printed, re.MULTILINE) for label, error in errors.items())
    rows = csv.DictReader(io.StringIO(command("summary", path, "--csv").stdout))
    assert {row["setting"]: f"{100 * float(row['genotype_error']):.1f}" for row in rows} == errors
    command("report", path)
    page = (tmp_path / "trial.out" / "report.html").read_text()
    assert headline in page
    assert re.findall(r'data-name="genotype error %">([\d.]+)<', page) == sorted(errors.values(), key=float)


@pytest.mark.needs("beagle")
def test_two_replicates_whose_differences_are_equal_ask_for_more(tmp_path):
    for name in ("03_duplicate_marker.vcf", "40_clearly_worse_from_two_replicates.toml"):
        path = shutil.copy(CASES / name, tmp_path)
    imputesweep.run(path, workers=1)
    printed = command("compare", path).stdout
    assert "More replicates are needed" in printed
    assert "worse" not in printed.replace(str(path), "")


def test_the_printed_command_line_runs(campaign, tmp_path):
    line = command("compare", campaign).stdout.splitlines()[-1]
    names = {"FILE": campaign.with_name("herd.vcf"), "OUT.vcf.gz": tmp_path / "out.vcf.gz"}
    assert command(*(names.get(word, word) for word in shlex.split(line)[1:]), "--workers", 1).exit_code == 0
    assert (tmp_path / "out.vcf.gz").exists()


def test_beagles_own_command_line_is_quoted_for_the_shell():
    beagle = {"algorithm": "beagle", "jar": "my jars/b.jar", "ne": 1e3, "version": "5.4"}
    results = made_up([[0.1]], [beagle], scenario={"mask": "array"}, maps={"key0": MapFacts(True, 9, 5)})
    (own,) = commands(results, Path("maize.out"), next(standings(results)))
    assert own.line == "java -jar 'my jars/b.jar' gt=TARGETS.vcf.gz ref=PANEL.vcf.gz map=GENETIC.map out=OUT ne=1000"


def test_csv_keeps_a_name_from_becoming_a_formula(campaign):
    rows = list(csv.DictReader(io.StringIO(command("compare", campaign, "--csv", "--tolerance", 0.9).stdout)))
    assert [row["scenario"] for row in rows] == ["'=1+1 random rate=0.1"] * 3 + ["'=1+1 random rate=0.3"] * 3
    assert [row["verdict"] for row in rows].count("best") == 2


def test_the_report_and_its_figures_are_written(campaign):
    command("report", campaign, "--figures", "png", "--scenario", "=1+1 random rate=0.3")
    folder = campaign.with_suffix(".out")
    assert "imputesweep apply" in (folder / "report.html").read_text()
    figures = sorted((folder / "report-figures").iterdir())
    names = [
        "all-1-error-against-the-parameter-rate.png",
        "scenario-2-1-knn-k.png",
        "scenario-2-2-error-against-cost.png",
    ]
    assert [path.name for path in figures if not re.search("in-depth|populations", path.name)] == names
    assert all(path.read_bytes().startswith(b"\x89PNG") for path in figures)


@pytest.mark.parametrize(
    "options, words",
    [
        (["--scenario", "=1+1 random rate=0.2"], "did you mean"),
        (["--out", "herd.vcf"], "should end in .html"),
        (["--out", "/dev/null/report.html"], "cannot be written"),
        (["--tolerance", "nan"], "should be a share"),
    ],
)
def test_bad_options_get_one_clear_message(campaign, options, words):
    with pytest.raises(imputesweep.InputError, match=words):
        command("report", campaign, *options)


def test_the_demo_ends_with_its_answer_and_its_report(tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "CAMPAIGN", demo.CAMPAIGN.replace("replicates = 20", "replicates = 2"))
    ran = command("demo", tmp_path, "--workers", 1)
    assert ran.exit_code == 0
    assert ran.stdout.split("\n\n")[-1].startswith("`hmm")
    assert "is best" in (tmp_path / "demo.out" / "report.html").read_text()
