import tomllib
from pathlib import Path

import numpy as np
import pytest

from campaigns import empty_jar, mosaics, unruly_java, write_vcf
from imputesweep import init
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
    assert scenarios == ["my_herd gaps targets=25", "my_herd array every=10 targets=20 panel_size=80"]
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


def on_chips(*steps, missing=0.0, seed=0):
    """Genotypes of 200 markers, with (step, samples) on each chip."""
    genotype = mosaics(seed, samples=sum(n for _, n in steps), markers=200, missing=missing)
    step = np.repeat(*zip(*steps, strict=True))
    genotype[np.arange(200)[:, None] % step > 0] = -1
    return genotype


def test_few_real_gaps_are_not_imitated():
    scenarios, _ = labels(start(write_vcf(Path("herd.vcf"), on_chips((1, 50), missing=0.002))))
    assert scenarios[0] == "herd random rate=0.06"


def test_each_of_the_files_own_chips_gets_a_scenario():
    scenarios, _ = labels(start(write_vcf(Path("herd.vcf"), on_chips((1, 40), (3, 9), (10, 20)))))
    assert scenarios[1:] == [f"herd array chip={n} markers targets=8 panel_size=32" for n in (67, 20)]


def test_the_targets_chips_and_gaps_are_imitated_once_each():
    files = {
        "may.vcf": on_chips((5, 6), seed=1),
        "june.vcf": on_chips((5, 6), seed=2),
        "gbs.vcf": on_chips((1, 20), missing=0.5, seed=3),
    }
    targets = [Source(path=write_vcf(Path(name), genotype)) for name, genotype in files.items()]
    Path("campaigns").mkdir()
    herd = Source(path=write_vcf(Path("herd.vcf"), on_chips((1, 40), (10, 9))))
    scenarios, _ = labels(start_campaign(herd, Path("campaigns/c.toml"), force=False, targets=targets))
    assert [label.split()[1:3] for label in scenarios] == [["gaps", "like=../gbs.vcf"], ["array", "like=../may.vcf"]]


@pytest.mark.parametrize(
    ("heading", "cell", "expected"),
    [
        ("Born", lambda i: 2000 + i // 10, ["youngest=born"]),
        ("Born", lambda i: "unknown year", [""]),
        ("Family", lambda i: i // 5, ["", "leave_out=family"]),
        ("Family", lambda i: i, [""]),
        ("Family,Breed", lambda i: f"0,b{i % 3}", ["", "leave_out=breed"]),
        ("Sire,Dam", lambda i: f"x{i // 10},y{i // 5}", ["", "leave_out=parents"]),
        ("Sire,Dam", lambda i: f"x{i // 10},y{i}", ["", "leave_out=father"]),
    ],
)
def test_targets_are_picked_by_what_is_known_of_the_samples(heading, cell, expected):
    Path("about.csv").write_text(f"id,{heading}\n" + "".join(f"s{i},{cell(i)}\n" for i in range(40)))
    scenarios, _ = labels(start(write_vcf(Path("herd.vcf"), on_chips((1, 40))), sample_info=Path("about.csv")))
    picks = ["".join(word for word in label.split() if word.startswith(("youngest", "leave"))) for label in scenarios]
    assert picks[1:] == expected


def test_several_files_and_targets_that_need_a_map():
    write_vcf(Path("dense.vcf"), on_chips((1, 40)))
    chip = write_vcf(Path("chip.vcf"), on_chips((4, 50))[:, 40:])
    chip.write_text(chip.read_text().replace("\ts", "\tc"))
    Path("new.map").write_text("".join(f"1 own{i} 0 {(i + 1) * 100_000}\n" for i in range(0, 200, 10)))
    rows = on_chips((1, 30))[::10].sum(axis=2).T
    lines = [
        ["id", *(f"own{i}" for i in range(0, 200, 10))],
        *([f"n{i}", *map(str, row)] for i, row in enumerate(rows)),
    ]
    Path("new.csv").write_text("".join(",".join(line) + "\n" for line in lines))
    done = imputesweep("init", "dense.vcf", "chip.vcf", "--targets", "new.csv", "--targets-map", "new.map")
    assert "has 30 samples on 20 markers" in done.stdout, done.stderr
    assert tomllib.loads(Path("dense.toml").read_text())["populations"]["dense"]["path"] == ["dense.vcf", "chip.vcf"]
    assert labels(Path("dense.toml"))[0][1].startswith("dense array like=dense.new.")


def test_the_options_of_a_table_of_targets_leave_a_vcf_population_alone():
    write_vcf(Path("dense.vcf"), on_chips((1, 40)))
    calls = np.array(list("BHD"))[on_chips((1, 30))[::10].sum(axis=2).T]
    lines = [["id", *(f"m1_{i}" for i in range(0, 200, 10))], *([f"n{i}", *row] for i, row in enumerate(calls))]
    Path("new.csv").write_text("".join(",".join(line) + "\n" for line in lines))
    path = init("dense.vcf", targets="new.csv", calls="B=0,H=1,D=2", samples_in="rows")
    assert "calls" not in tomllib.loads(path.read_text())["populations"]["dense"]
    assert labels(path)[0][1].startswith("dense array like=dense.new.")
    with pytest.raises(InputError, match="does not apply to the format 'vcf'"):
        init("dense.vcf", force=True, calls="B=0,H=1,D=2")


def test_a_pedigree_may_name_the_population_only_as_parents(caplog):
    write_vcf(Path("dense.vcf"), on_chips((1, 40)))
    Path("calves.csv").write_text("id,sire,dam\ncalf1,s1,s2\ncalf2,s1,s3\n")
    path = init("dense.vcf", pedigree="calves.csv")
    assert tomllib.loads(path.read_text())["populations"]["dense"]["pedigree"] == "calves.csv"
    assert "hmm" in labels(path)[1]
    assert "can help only to impute their descendants" in caplog.text
