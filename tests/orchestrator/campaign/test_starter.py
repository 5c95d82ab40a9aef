import tomllib
from pathlib import Path

import numpy as np
import pytest

from campaigns import empty_jar, mosaics, unruly_java, write_vcf
from imputesweep.experiments.studies.imputation import starter
from imputesweep.orchestrator.campaign.reading import read_campaign
from imputesweep.orchestrator.campaign.starter import start_campaign
from imputesweep.orchestrator.planning.plan import make_plan
from imputesweep.orchestrator.planning.populations import load_populations
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats.source import Source
from support import imputesweep


@pytest.fixture(autouse=True)
def elsewhere_without_beagle(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BEAGLE_JAR", str(tmp_path / "absent.jar"))


def start(path, out=None, force=False, **options):
    return start_campaign(Source(path=path, **options), out, force=force)


def labels(path):
    """Of the scenarios and settings, once the campaign is found valid without importing again."""
    campaign = read_campaign(path)
    layout = make_plan(campaign, load_populations(campaign, Path("never"))).layout
    assert campaign.options.race
    assert not Path("never").exists()
    return [entry.label for entry in layout.scenarios], [entry.label for entry in layout.settings]


@pytest.mark.parametrize(("inbred", "baseline"), [(True, "major"), (False, "mean")])
def test_the_default_and_a_baseline_race_in_both_scenarios(inbred, baseline):
    path = start(write_vcf(Path("my herd.VCF"), mosaics(samples=100, markers=200, missing=0.035, inbred=inbred)))
    assert path == Path("my_herd.toml")
    scenarios, settings = labels(path)
    assert scenarios == ["my_herd random rate=0.04", "my_herd array every=10 targets=20 panel_size=80"]
    assert {"hmm", baseline} < set(settings)
    assert not any("beagle" in label for label in settings)
    assert ("inbred" in path.read_text()) == inbred


def test_without_positions_only_neighbours_race():
    rows = mosaics().sum(axis=2).T
    lines = [["id", *(f"m{i}" for i in range(60))], *([f"s{i}", *map(str, row)] for i, row in enumerate(rows))]
    Path("table.csv").write_text("".join(",".join(line) + "\n" for line in lines))
    scenarios, settings = labels(start(Path("table.csv"), coding="0/1/2", samples_in="rows"))
    assert len(scenarios) == 1
    assert {label.split()[0] for label in settings} == {"ld_knn", "knn", "mean"}


@pytest.mark.parametrize(("version", "tuned"), [("5.4", 3), ("5.0", 3), ("4.0", 0)])
def test_beagles_default_races_with_tuned_settings_that_can_matter(version, tuned, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("PATH", unruly_java(tmp_path, "exit 1")["PATH"])
    monkeypatch.setenv("BEAGLE_JAR", str(empty_jar(tmp_path / "own.jar", version)))
    _, settings = labels(start(write_vcf(Path("herd.vcf"), mosaics(markers=404))))
    assert "beagle" in settings
    assert sum(label.startswith("beagle ne=") for label in settings) == tuned
    assert "in vain" not in caplog.text


def test_large_data_race_on_some_chromosomes(monkeypatch):
    monkeypatch.setattr(starter, "MOST_CALLS", 3000)
    path = start(write_vcf(Path("herd.vcf"), *map(mosaics, range(4))))
    assert tomllib.loads(path.read_text())["populations"]["herd"]["chromosomes"] == ["1", "2"]


@pytest.mark.parametrize("name", ['a"b\\c #1.vcf', "two\nlines = 1.vcf", "~Ærø.vcf", "__.vcf"])
def test_paths_stay_text_and_are_relative_to_the_campaign(name):
    Path("campaigns").mkdir()
    genotypes = write_vcf(Path(name), mosaics())
    for out in (None, Path("campaigns/c.toml")):
        (population,) = read_campaign(start(genotypes, out)).populations.values()
        assert population.source.path.samefile(genotypes)


def test_a_campaign_is_replaced_only_when_asked():
    genotypes = write_vcf(Path("herd.vcf"), mosaics())
    Path("herd.toml").write_text("mine")
    with pytest.raises(InputError, match="--force"):
        start(genotypes)
    assert Path("herd.toml").read_text() == "mine"
    assert labels(start(genotypes, force=True))


def test_hopeless_genotypes_leave_nothing_behind():
    genotypes = write_vcf(Path("herd.vcf"), np.zeros((1, 9, 2), np.int8))
    with pytest.raises(InputError, match=r"herd\.vcf: no chromosome has 2 or more markers"):
        start(genotypes)
    assert list(Path().iterdir()) == [genotypes]


def test_the_command_line_keeps_the_reading_options():
    write_vcf(Path("herd.vcf"), mosaics())
    Path("cm.map").write_text("1 a 0 1\n1 b 50 9000000\n")
    done = imputesweep("init", "herd.vcf", "--genetic-map", "cm.map")
    assert done.stdout.endswith("Wrote herd.toml. Next: `imputesweep run herd.toml`.\n"), done.stderr
    assert tomllib.loads(Path("herd.toml").read_text())["populations"] == {
        "herd": {"path": "herd.vcf", "genetic_map": "cm.map"}
    }
