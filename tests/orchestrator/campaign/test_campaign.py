"""The campaign file, the plan made from it, and the keys in that."""

import shutil
from dataclasses import replace

import pytest

from campaigns import ARRAY, NAIVE, RANDOM, empty_jar, mosaics, unruly_java, write_campaign, write_vcf
from imputesweep.orchestrator.campaign.reading import read_campaign
from imputesweep.orchestrator.planning.keys import setting_key
from imputesweep.storage.errors import InputError
from plans import plan_of
from support import ROOT


def keys(path):
    layout = plan_of(path).layout
    return [entry.key for entry in layout.scenarios], [entry.key for entry in layout.settings]


def labels(tmp_path, settings):
    return [entry.label for entry in plan_of(write_campaign(tmp_path, RANDOM + settings)).layout.settings]


def setting(algorithm, lines=""):
    return f'[[settings]]\nalgorithm = "{algorithm}"\n{lines}\n'


@pytest.mark.parametrize(
    ("top", "body", "words"),
    [
        ("replicats = 3", RANDOM + NAIVE, "unknown key 'replicats'; did you mean 'replicates'"),
        ("replicates = 0", RANDOM + NAIVE, "replicates = 0: should be greater than or equal to 1"),
        ('timeout = "soon"', RANDOM + NAIVE, "timeout = 'soon': should be seconds"),
        ("seed = 1,5", RANDOM + NAIVE, "not valid TOML.*line 1"),
        ("", NAIVE, r"at least one \[\[scenarios\]\]"),
        ("", RANDOM + setting("beagel"), "block 1: unknown algorithm 'beagel'; did you mean 'beagle'"),
        ("", RANDOM + NAIVE + setting("beagle", "windw = 3"), r"block 3 \(beagle\): .*did you mean 'window'"),
        ("", RANDOM + setting("beagle", "window = [40, 0]"), "window = 0: should be greater than 0"),
        ("", RANDOM + setting("beagle", "imp-states = 1\nimp_states = 2"), "imp_states is given twice"),
        ("", RANDOM + setting("hmm", "ne = [10, -1]"), "ne = -1: .*greater than 0.*'auto'"),
        ("", RANDOM + setting("hmm", "ne = nan"), "ne = nan"),
        ("", RANDOM + setting("knn", "k = true"), "k = True: should be a number"),
        ("", RANDOM + setting("knn", "k = []"), "lists no value"),
        ("", RANDOM + '[[settings]]\nalgoritm = "knn"', "did you mean 'algorithm'"),
        ("", RANDOM + NAIVE + "replicates = 5", "replicates belongs at the top of the file"),
        ("", RANDOM.replace("0.1", "20") + NAIVE, "rate = 20: should be less than 1"),
        ("", RANDOM + 'population = "hred"\n' + NAIVE, "did you mean 'herd'"),
        ("", '[[scenarios]]\nmask = "array"\n' + NAIVE, "describe the chip"),
        ("", ARRAY + "panel_size = [10, 25]\n" + NAIVE, "block 1, on herd: .*more than the 30 samples"),
        ("", "chromosomes = [1, 3]\n" + RANDOM + NAIVE, r"populations.herd\]: unknown chromosome '3'"),
        ("", '[populations."../up"]\npath = "x"\n' + RANDOM + NAIVE, "no slash"),
        ("", '[populations.flock]\npath = "gone.vcf"\n' + RANDOM + NAIVE, r"flock\]: .*gone.vcf"),
    ],
)
def test_a_mistake_gets_one_message_with_the_file_the_place_and_the_cause(tmp_path, top, body, words):
    with pytest.raises(InputError, match=f"^.*trial.toml: .*{words}"):
        plan_of(write_campaign(tmp_path, body, top))


def test_a_huge_grid_is_refused_without_being_expanded(tmp_path):
    lists = "\n".join(f"{name} = {list(range(1, 1001))}" for name in ("ne", "burnin", "iterations", "imp_states"))
    with pytest.raises(InputError, match="4,000,000,000,000 tasks; the limit is 10,000,000"):
        read_campaign(write_campaign(tmp_path, RANDOM + setting("beagle", lists)))


def test_lists_cross_blocks_add_and_repeats_count_once(tmp_path):
    blocks = setting("hmm", "ne = [10, 1e3]\nerr = [0.1, 0.2]") + setting("hmm", 'ne = [1000, "auto"]\nerr = 0.1')
    assert labels(tmp_path, blocks) == [
        *(f"hmm ne={ne} err={err}" for ne in (10, 1000) for err in (0.1, 0.2)),
        "hmm err=0.1",
    ]


def test_a_parameter_that_algorithms_share_is_described_for_each(tmp_path, monkeypatch):
    for name, value in unruly_java(tmp_path, "").items():
        monkeypatch.setenv(name, value)
    layout = plan_of(write_campaign(tmp_path, RANDOM + setting("hmm") + setting("beagle"))).layout
    assert [line.split(":")[0] for line in layout.descriptions["ne"].splitlines()] == ["hmm", "beagle"]
    assert {"chosen_ne", "chosen_window"} <= layout.variables.keys()


def test_one_parameter_at_a_time_around_a_base(tmp_path):
    assert labels(tmp_path, setting("hmm", "base = { ne = 50 }\nne = [10, 50]\nerr = [0.1]")) == [
        "hmm ne=50",
        "hmm ne=10",
        "hmm ne=50 err=0.1",
    ]


def test_log_ranges_round_to_three_digits_or_to_whole_numbers(tmp_path):
    blocks = setting("hmm", "ne = { log = [10, 100], steps = 3 }") + setting("knn", "k = { log = [1, 3], steps = 5 }")
    assert labels(tmp_path, blocks) == ["hmm ne=10", "hmm ne=31.6", "hmm ne=100", "knn k=1", "knn k=2", "knn k=3"]


def test_a_file_as_windows_saves_and_people_type_it_means_the_same(tmp_path):
    clean = write_campaign(tmp_path, ARRAY + NAIVE)
    typed = clean.read_text().replace('mask = "array"', 'Mask = "Array"\nPanel-Size = 24').replace('"knn"', '"KNN"')
    (tmp_path / "typed.toml").write_text(f"# Troupeau d'été\n\n{typed}", encoding="utf-8-sig", newline="\r\n")
    assert keys(tmp_path / "typed.toml") == keys(clean)


def test_keys_follow_content_and_seed_and_not_names(tmp_path):
    original = keys(write_campaign(tmp_path))
    shutil.copy(tmp_path / "herd.vcf", tmp_path / "copy.vcf")
    (tmp_path / "b.toml").write_text(f'replicates = 9\n[populations.other]\npath = "copy.vcf"\n{RANDOM}{NAIVE}')
    assert keys(tmp_path / "b.toml") == original
    assert keys(write_campaign(tmp_path, top="seed = 2"))[0] != original[0]
    genotype = mosaics(2, missing=0.03)
    genotype[0, 0] = 1 - genotype[0, 0].max()
    write_vcf(tmp_path / "herd.vcf", mosaics(1, missing=0.03), genotype)
    assert keys(write_campaign(tmp_path))[0] != original[0]


def test_keys_follow_a_jars_content_and_the_codes_revision(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", unruly_java(tmp_path, "")["PATH"])
    empty_jar(tmp_path / "same.jar")
    empty_jar(tmp_path / "newer.jar", "5.5")
    plan = plan_of(write_campaign(tmp_path, RANDOM + setting("beagle", 'jar = ["b.jar", "same.jar", "newer.jar"]')))
    assert [entry.label for entry in plan.layout.settings] == ["beagle jar=b.jar", "beagle jar=newer.jar"]
    method = plan.settings[0].method
    assert setting_key(replace(method, algorithm=replace(method.algorithm, revision=2))) != plan.settings[0].key


@pytest.mark.parametrize("example", sorted((ROOT / "deploy" / "examples").rglob("*.toml")), ids=lambda path: path.name)
def test_the_examples_are_valid(example):
    assert read_campaign(example).settings
