"""A study is one folder and one entry: all else knows it through its declarations alone."""

import ast
import io
import re
import subprocess
import sys

import pandas as pd
import pytest
from typer.testing import CliRunner

import imputesweep
from campaigns import write_campaign
from imputesweep.experiments import studies
from imputesweep.experiments.studies import BUILT_IN, STUDIES, presentation_of
from imputesweep.orchestrator.cli import app
from made_up_results import made_up
from support import ROOT

TOY = '[[scenarios]]\nmask = "few"\nseen = 10\n[[settings]]\nalgorithm = "shrunk"\nprior = [0, 100]\n'
ENTRIES = """[imputesweep.studies]
toy = toy_study:LISTING
misnamed = toy_study:LISTING
bare = toy_study.study:TOY
gone = absent:LISTING
"""


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def forget_studies():
    studies.installed.cache_clear()
    studies._study.cache_clear()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """What pip leaves of a package that has studies."""
    folder = tmp_path_factory.mktemp("site")
    (about := folder / "toy_study-1.0.dist-info").mkdir()
    (about / "METADATA").write_text("Name: toy-study\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text(ENTRIES)
    return folder


def install(site, monkeypatch):
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", f"{site}:{ROOT / 'tests'}", prepend=":")
    forget_studies()


@pytest.fixture
def installed(site, monkeypatch):
    install(site, monkeypatch)
    yield
    forget_studies()


@pytest.fixture(scope="module")
def campaign(site, tmp_path_factory):
    path = write_campaign(tmp_path_factory.mktemp("toy"), TOY, 'study = "toy"\nreplicates = 4')
    with pytest.MonkeyPatch.context() as monkeypatch:
        install(site, monkeypatch)
        imputesweep.run(path, workers=1)
    forget_studies()
    return path


def test_a_study_of_another_package_is_run_and_shown(campaign, installed):
    best = imputesweep.open_results(campaign).isel(scenario=0).sel(setting="shrunk")
    error, far_off = float(best["frequency_error"].mean()), f"{100 * float(best['far_off'].mean()):.1f}"
    assert 0.03 < error < 0.1  # that of 20 alleles
    headline = f"is best: its frequency error is {error:.4f}"

    summary, comparison = command("summary", campaign), command("compare", campaign)
    assert f"`shrunk` {headline}" in summary and f"`shrunk` {headline}" in comparison
    assert "far off %" in summary and re.search(rf"^shrunk +{error:.4f} .* {far_off} ", summary, re.MULTILINE)
    assert "imputesweep apply" not in comparison

    table = pd.read_csv(io.StringIO(command("table", campaign, "replicates")))
    assert table["far_off"].tolist() == pytest.approx(best["far_off"].values)

    command("report", campaign, "--figures", "svg")
    page = (campaign.with_suffix(".out") / "report.html").read_text()
    assert headline in page and f'data-name="Far off %">{far_off}<' in page
    assert "<h4>Far off by replicate</h4>" in page
    assert (campaign.with_suffix(".out") / "report-figures" / "scenario-1-3-far-off-by-replicate.svg").exists()


@pytest.mark.parametrize(
    "name, words",
    [("replicate", "did you mean 'replicates'"), ("ld", "is a toy study, and the table 'ld' is of imput")],
)
def test_a_table_that_the_study_lacks_gets_one_clear_message(campaign, installed, name, words):
    with pytest.raises(imputesweep.InputError, match=words):
        command("table", campaign, name)


def test_results_are_shown_by_their_objective_where_their_study_is_not_installed(campaign):
    printed = command("summary", campaign) + command("compare", campaign)
    assert "its frequency error is" in printed and "far off" not in printed


@pytest.mark.parametrize(
    "name, words",
    [
        ("gone", "cannot be imported: ModuleNotFound"),
        ("bare", "should be a Listing"),
        ("misnamed", "calls itself 'toy'"),
    ],
)
def test_a_broken_study_gets_one_clear_message(tmp_path, installed, name, words):
    with pytest.raises(imputesweep.InputError, match=words):
        command("check", write_campaign(tmp_path, TOY, f'study = "{name}"'))


def test_made_up_results_have_the_attributes_and_coordinates_of_real_ones(campaign):
    real, made = imputesweep.open_results(campaign), made_up([[0.1]])
    assert {name: type(value) for name, value in made.attrs.items()} == {
        name: type(value) for name, value in real.attrs.items()
    }
    assert set(made.coords) - {"ne", "err"} == set(real.coords) - {"seen", "prior"}


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_studys_declarations_agree(name):
    shown = presentation_of(name)
    assert tuple(shown.tables) == BUILT_IN[name].tables
    assert {column.score for column in (*shown.columns, *shown.fault_columns)} <= STUDIES[name].scores.keys()


def test_the_help_of_table_names_the_tables():
    assert set(BUILT_IN["imputation"].tables) <= set(re.findall(r"[\w-]+", command("table", "--help")))


def test_workers_load_nothing_that_only_shows_results():
    code = "import sys, imputesweep.orchestrator.worker.tasks as t; list(t.STUDIES.values()); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-P", "-c", code], text=True).split())
    assert {f"imputesweep.experiments.studies.{name}.study" for name in BUILT_IN} <= loaded
    assert not {"matplotlib", "pandas", "xarray"} & loaded


def strings_in(path):
    """The strings that a module's code or a template's tags hold."""
    if path.suffix == ".html":
        tags = " ".join(re.findall(r"{[{%].*?[}%]}", path.read_text()))
        return set(re.findall(r'"(\w+)"', tags))
    return {node.value for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Constant)}


# Words that a study has as a name too, by the file or folder that uses them in another sense.
OTHER_SENSES = {
    "storage/disk": {"array"},  # a kind of Zarr node
    "storage/metadata": {"random"},  # an effect in a field trial
    "storage/formats/writers": {"phase"},  # of a call
    "experiments/report/methods.py": {"reads"},  # of a truth
    "experiments/statistics/intervals.py": {"correlation"},  # as any score's description may begin
    "experiments/statistics/attributes.py": {"prediction"},  # tells the results of version 0.1.0
}
SHOWING = ["experiments/report/*.html", "experiments/report/*.py", "experiments/statistics/*.py"]
SHOWING += [f"orchestrator/cli/{name}.py" for name in ("summary", "compare", "report", "table")]
SHOWING += [f"orchestrator/cli/shared/{name}.py" for name in ("terminal", "command_lines")]


def uses(patterns, names):
    """The files that have any of these names as a string, each with those that it has."""
    found = {}
    for path in (path for pattern in patterns for path in ROOT.glob(pattern)):
        allowed = [words for place, words in OTHER_SENSES.items() if path.is_relative_to(ROOT / place)]
        if words := strings_in(path).intersection(names).difference(*allowed):
            found[str(path.relative_to(ROOT))] = words
    return found


def test_storage_and_what_shows_results_name_no_study_score_or_mask():
    built_in = [STUDIES[name] for name in BUILT_IN]
    names = {name for study in built_in for name in (study.name, *study.scores, *study.masks)}
    parameters = {name for study in built_in for mask in study.masks.values() for name in mask.parameters.model_fields}
    assert uses(["storage/**/*.py"], names) == {}
    assert uses(SHOWING, names | parameters) == {}
    assert uses(["experiments/studies/phasing/study.py"], names)  # the search finds them where they are
