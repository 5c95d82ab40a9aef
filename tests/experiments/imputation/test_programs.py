"""minimac4, commands and plug-ins. The contract in test_algorithms.py covers the first two as well."""

import gzip
import subprocess
import sys
from contextlib import nullcontext
from functools import partial

import cyvcf2
import numpy as np
import pytest

from campaigns import ARRAY, RANDOM, mosaics, stored, write_campaign, write_vcf
from imputesweep.experiments.contract import plugins
from imputesweep.experiments.contract.errors import TaskError
from imputesweep.experiments.contract.observed import Observed
from imputesweep.experiments.contract.processes import Resident
from imputesweep.experiments.contract.seeds import named_rng
from imputesweep.experiments.imputation import command, minimac, vcf_exchange
from imputesweep.experiments.imputation.phasers import phase_targets
from imputesweep.orchestrator.applying.request import Request
from imputesweep.orchestrator.applying.with_campaign import apply
from imputesweep.orchestrator.campaign.reading import read_campaign
from imputesweep.orchestrator.clusters.cluster import local_cluster
from imputesweep.orchestrator.running.driver import drive
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats.source import Source
from imputesweep.storage.genotypes import allele_counts
from plans import plan_of

PLUGIN = """
from dataclasses import replace
from pathlib import Path
from typing import Literal
import numpy as np
from imputesweep.experiments.contract.algorithm import Program
from imputesweep import Algorithm, Estimate, Parameters

class Constant(Parameters):
    genotype: int = 0
    weights: Path | None = None

def impute(observed, rng, parameters):
    calls = np.where(observed.calls < 0, parameters.genotype, observed.calls).astype(np.int8)
    return Estimate(calls, calls.astype(np.float32))

CONSTANT = Algorithm(impute, Constant)
def find(parameters):
    return Program(Path("tool"), "1", "unchanged")

class Choosy(Parameters):
    says: str = "depth=3"
    depth: int | Literal["auto"] = "auto"
    width: int | None = None

def choose(observed, rng, parameters):
    name, value = parameters.says.split("=")
    return replace(impute(observed, rng, Constant()), chosen={name: int(value) if value.isdigit() else value})

CHOOSY = Algorithm(choose, Choosy)
WRAPPER = Algorithm(impute, Constant, program=find)
NAMELESS = Algorithm(lambda *given: impute(*given))
"""
SCRIPT = '#!/bin/sh\ngzip -dc "$1" | sed "s,\\./\\.,$2,g"\n'  # gives every missing call one genotype


@pytest.fixture
def observed():
    genotype, typed = mosaics(samples=40), np.arange(60) % 3 == 1
    calls = np.where(typed[:, None], allele_counts(genotype[:, :8]), np.int8(-1))
    calls[4, 2] = -1
    return Observed(np.arange(1, 61) * 100_000, np.arange(1, 61) / 10, calls, typed, genotype[:, 8:].copy())


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """It holds a script, and an installed package with plug-ins."""
    (tmp_path / "fill.sh").write_text(SCRIPT)
    (tmp_path / "fill.sh").chmod(0o755)
    (about := tmp_path / "site" / "theirs-1.2.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Name: theirs\nVersion: 1.2\n")
    entries = ["Con-stant = theirs:CONSTANT", "nameless = theirs:NAMELESS", "bare = theirs:impute", "gone = absent:A"]
    entries += ["wrapper = theirs:WRAPPER", "choosy = theirs:CHOOSY"]
    (about / "entry_points.txt").write_text("\n".join(["[imputesweep.imputation]", *entries]))
    (about.parent / "theirs.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(about.parent)
    monkeypatch.setenv("PYTHONPATH", str(about.parent), prepend=":")
    forget_plugins()
    yield tmp_path
    forget_plugins()


def forget_plugins():
    sys.modules.pop("theirs", None)
    for cached in plugins.installed, plugins._load, plugins._source:
        cached.cache_clear()


def setting(algorithm, lines=""):
    return f'[[settings]]\nalgorithm = "{algorithm}"\n{lines}\n'


def settings_of(folder, body):
    return plan_of(write_campaign(folder, body)).layout.settings


@pytest.mark.needs("minimac4", "bcftools")
def test_minimac_gives_what_it_gives_by_hand_on_phased_targets(observed, tmp_path):
    parameters = minimac.Minimac(match_error=0.001)
    targets = np.full((60, 8, 2), -1, np.int8)
    targets[observed.typed] = phase_targets(observed, named_rng(1), parameters).haplotypes
    lines = write_vcf(tmp_path / "all.vcf", targets, separator="|").read_text().splitlines(True)
    (tmp_path / "chip.vcf").write_text("".join(line for line in lines if ".|." not in line))
    write_vcf(tmp_path / "panel.vcf", observed.panel, separator="|")
    (tmp_path / "map").write_text("".join(f"1\t.\t{i / 10}\t{i}00000\n" for i in range(1, 61)))
    for line in [
        "bcftools view chip.vcf -Oz -o chip.vcf.gz",
        "bcftools index chip.vcf.gz",
        "minimac4 --compress-reference panel.vcf -o panel.msav",
        "minimac4 panel.msav chip.vcf.gz -m map --match-error 0.001 -f GT,DS -O bcf -o out.bcf",
    ]:
        subprocess.run(line.split(), cwd=tmp_path, check=True, capture_output=True)
    dosage, r2 = zip(
        *((r.format("DS")[:, 0].copy(), r.INFO["R2"]) for r in cyvcf2.VCF(tmp_path / "out.bcf")), strict=True
    )
    estimate, untyped = minimac.impute(observed, named_rng(1), parameters), ~observed.typed
    np.testing.assert_allclose(estimate.dosage[untyped], np.array(dosage)[untyped], atol=0.011)
    np.testing.assert_allclose(estimate.r2[untyped], np.array(r2)[untyped], atol=0.001)
    assert (allele_counts(estimate.haplotypes) == estimate.calls).all()


@pytest.mark.needs("minimac4", "time")
def test_they_all_run_on_workers_and_can_be_applied(folder):
    write_vcf(folder / "herd.vcf", mosaics(missing=0.03))
    own = setting("command", 'command = ["./fill.sh", "{targets}", "{call}"]\ncall = ["0/0", "1/1"]')
    path = write_campaign(folder, ARRAY + own + setting("con_stant", "genotype = [0, 2]") + setting("minimac"), "")
    lines = write_vcf(folder / "new.vcf", mosaics(samples=4)).read_text().replace("\ts", "\tnew").splitlines(True)
    (folder / "new.vcf").write_text("".join(lines[:4] + lines[4::4]))
    with local_cluster(1) as cluster:
        connect = partial(nullcontext, cluster)
        assert drive(read_campaign(path), connect).failed == 0
        results = stored(path)
        errors = results["genotype_error"].values[0]
        np.testing.assert_array_equal(errors[:2], errors[2:4])
        assert errors[4].mean() < 0.6 * errors[:4].mean(axis=1).min()
        assert results["version"].values.tolist()[:3] == ["", "", "1.2"]
        added = []
        for k in 1, 3, 4:
            request = Request(Source(path=folder / "new.vcf"), folder / f"{k}.vcf.gz", fill_all=True)
            apply(read_campaign(path), request, connect, setting=results["setting"].item(k))
            added.append([line for line in gzip.decompress(request.out.read_bytes()).split(b"\n") if b"\tIMP" in line])
    assert [len(lines) for lines in added] == [45] * 3
    assert all(line.count(b"1/1:2") == 4 for line in added[0] + added[1])
    assert all(b";R2=" in line for line in added[2])


def test_a_list_of_words_is_one_command_and_its_files_count_by_content(folder):
    one = RANDOM + setting("command", 'command = ["sh", "fill.sh", "{targets}", "{n}"]\nn = [1e3, 1000, 2]')
    before = settings_of(folder, one)
    assert [entry.label for entry in before] == [
        f"command command=sh fill.sh {{targets}} {{n}} n={n}" for n in (1000, 2)
    ]
    (folder / "fill.sh").write_text(SCRIPT + "# edited\n")
    assert settings_of(folder, one)[0].key != before[0].key
    assert (
        len(settings_of(folder, RANDOM + setting("command", 'command = [["cat", "{targets}"], ["sh", "{targets}"]]')))
        == 2
    )


@pytest.mark.parametrize("words", [["sh", "run.sh", "{targets}"], ["sh", "-c", "sh FOLDER/run.sh $0", "{targets}"]])
def test_the_code_behind_a_command_counts_and_its_log_does_not(folder, words):
    (folder / "lib").mkdir()
    texts = {"run.sh": 'python "$(dirname $0)/main.py" 2>> run.log', "main.py": "import os, model", "run.log": ""}
    texts |= {"model.py": "from lib.deep import x\nimport main", "lib/deep.py": "x = 1", "plot.py": ""}
    for name, text in texts.items():
        (folder / name).write_text(text)
    given = {"command": [word.replace("FOLDER", str(folder)) for word in words]}
    parameters, counted = command.Command.model_validate(given, context={"folder": folder}), set()
    for name, text in texts.items():
        before = command.find(parameters).checksum
        (folder / name).write_text(text + "\n# edited")
        counted |= {name} if command.find(parameters).checksum != before else set()
    assert counted == {"run.sh", "main.py", "model.py", "lib/deep.py"}


def test_a_chosen_value_that_the_store_has_no_place_for_fails_its_task_alone(folder):
    body = RANDOM + setting("choosy", 'says = ["depth=3", "width=3", "depth=deep"]') + setting("mean")
    path = write_campaign(folder, body, "replicates = 1")
    with local_cluster(1) as cluster:
        drive(read_campaign(path), partial(nullcontext, cluster))
    results = stored(path).isel(scenario=0, replicate=0)
    assert results["status"].values.tolist() == [1, 2, 2, 1]
    assert results["chosen_depth"][0] == 3
    assert "'width', which is no parameter that can be" in results["message"].item(1)
    assert "chose 'deep' for 'depth'" in results["message"].item(2)


def test_data_that_a_command_opens_by_itself_counts_once_it_is_declared(folder):
    (folder / "model").mkdir()
    body, keys = RANDOM + setting("command", 'command = ["cat", "{targets}"]\ndepends_on = ["model", "fill.sh"]'), set()
    for text in "1", "22":
        (folder / "model" / "weights.npy").write_text(text)
        keys |= {entry.key for entry in settings_of(folder, body)}
    assert len(keys) == 2
    with pytest.raises(InputError, match="absent: cannot be read"):
        settings_of(folder, body.replace("model", "absent"))


def test_a_plugins_files_count_by_content(folder):
    body, keys = RANDOM + setting("con-stant", 'weights = ["a", "b"]'), set()
    (folder / "a").write_text("1")
    for text in "2", "33":
        (folder / "b").write_text(text)
        keys |= {entry.key for entry in settings_of(folder, body)}
    assert len(keys) == 3


@pytest.mark.parametrize("name", ["con-stant", "wrapper"])
def test_editing_a_plugin_changes_its_key(folder, name):
    (before,) = settings_of(folder, RANDOM + setting(name))
    (folder / "site" / "theirs.py").write_text(PLUGIN + "# edited\n")
    forget_plugins()
    assert settings_of(folder, RANDOM + setting(name))[0].key != before.key


@pytest.mark.parametrize(
    ("algorithm", "lines", "words"),
    [
        ("command", "", "command is missing"),
        ("command", 'command = "cat {targets}"', "should be a list of words"),
        ("command", 'command = ["cat {targets}"]', "an item of its own"),
        ("command", 'command = ["herd.vcf", "{targets}"]', "herd.vcf: is not executable"),
        ("command", 'command = ["cat", "{target}"]', "{target} has no value; did you mean 'targets'"),
        ("command", 'command = ["cat"]', "has no {targets}"),
        ("command", 'command = ["cat", "{targets}"]\nne = 3', "the command has no {ne}"),
        ("command", 'command = ["cat", "{targets}", "{rate}"]\nrate = 3', "use the name 'rate' for something else"),
        ("command", 'command = ["cat", "{targets}", "{panel}"]', "needs a {panel}, which this mask lacks"),
        ("command", 'command = ["sh", "-c", "cat {targets} ref={panel}"]', "needs a {panel}"),
        ("command", 'command = ["sh", "fil.sh", "{targets}"]', "there is no script .*fil.sh"),
        ("command", 'command = ["cat", "{targets}"]\nphase_targets = true', "the phaser would fill all"),
        ("minimac", 'executable = "herd.vcf"', "is not a program"),
        ("minimac", 'executable = "/bin/true"', "is not minimac 4.1"),
        ("gone", "", r"plug-in gone \(absent:A\) cannot be imported"),
        ("bare", "", "should be an imputesweep.Algorithm"),
        ("nameless", "", "cannot reach the workers"),
        ("constnt", "", "did you mean 'con_stant'"),
    ],
)
def test_a_mistake_is_found_before_anything_runs(folder, algorithm, lines, words):
    with pytest.raises(InputError, match=f"trial.toml: .*{words}"):
        settings_of(folder, RANDOM + setting(algorithm, lines))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["sh", "-c", "echo 'Error: no luck'; echo bye; exit 3", "{targets}", "{out}"], "status 3: Error: no luck"),
        (["true", "{targets}", "{out}"], "wrote none of imputed.vcf.gz"),
        (["echo", "{targets}"], "output is not a VCF"),
        (["cp", "{panel}", "{out}", "--suffix={targets}"], "lacks the sample target0"),
        (["sh", "-c", 'cat "$0"', "{targets}", "{panel}"], "left 40 of 60 markers out"),
        (["ls", "{targets}", "$(exit 0); `true` {{out}}"], r"\$\(exit 0\); `true` {out}"),
    ],
)
def test_a_command_that_gives_no_usable_answer_fails_and_says_why(observed, words, message):
    with pytest.raises(TaskError, match=message) as failure:
        command.impute(observed, named_rng(1), command.Command(command=words))
    assert "targets.vcf.gz" in failure.value.log


def read(path, *records):
    header = [
        "##fileformat=VCFv4.2",
        '##INFO=<ID=IMP,Number=0,Type=Flag,Description="">',
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="">',
        '##FORMAT=<ID=GP,Number=G,Type=Float,Description="">',
        "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT other target1 target0".replace(" ", "\t"),
    ]
    path.write_text("\n".join([*header, *(record.replace(" ", "\t") for record in records), ""]))
    calls, typed = np.array([[2, -1], [-1, -1]], np.int8), np.array([True, False])
    return vcf_exchange.read_vcf(path, Observed(np.array([5, 5]), np.zeros(2), calls, typed), "it")


def test_output_is_matched_by_name_and_allele_and_observed_calls_stand(tmp_path):
    estimate = read(
        tmp_path / "out.vcf",
        "1 6 . C A . . R2=0.25 GT:GP 0/0:1,0,0 0/0:0.5,0.5,0 0/1:0,0.75,0.25",
        "1 5 . A C . . . GT 0/0 ./. 0/0",
    )
    assert estimate.calls.tolist() == [[2, -1], [1, 2]]
    assert estimate.dosage.tolist() == [[2, 2], [0.75, 1.5]]
    assert (estimate.r2.tolist(), estimate.haplotypes) == ([1, 0.25], None)


@pytest.mark.parametrize(
    ("record", "words"),
    [
        ("1 5 . A C . . IMP GT 0|0 0|0 0|0", "discarded the observed calls"),
        ("1 7 . A C . . . GT 0|0 0|0 0|0", "where it was given none"),
        ("1 5 . A C . . . GT 0|0 0|0 0|0\n1 5 . A C . . . GT 0|0 0|0 0|0", "twice"),
        ("1 5 . A C . . . GT:GP 0|0:0,30,60 0|0:0,30,60 0|0:0,30,60", "not three probabilities"),
        ("1 5 . A C . . . GT:GP 0|0:0,0,1 0|0:0,0,1 0|0:0,0,1\n1 6 . A C . . . GT 0|0 0|0 0|0", "contradict its GT"),
        ("1 5 . A C . . . GT 0 0 0", "no diploid GT"),
        ("1 5 . A C . . . GT 0|0 0|2 0|0", "no diploid GT"),
        ("1 5 . A C . . . GT 0|0 0|0 0", "no diploid GT"),
    ],
)
def test_output_that_cannot_be_trusted_is_refused(tmp_path, record, words):
    with pytest.raises(TaskError, match=words):
        read(tmp_path / "out.vcf", record)


def test_calls_that_do_not_fit_their_labels_are_refused_and_a_few_corrections_are_not(tmp_path):
    genotype, position = mosaics(samples=40), np.arange(1, 61)
    observed = Observed(position, position / 10, allele_counts(genotype), np.ones(60, bool))

    def read_back(written):
        vcf_exchange.write_vcf(tmp_path / "out.vcf", position, written, vcf_exchange.names("target", 40), phased=False)
        return vcf_exchange.read_vcf(tmp_path / "out.vcf", observed, "it")

    corrected, one_recoded = genotype.copy(), genotype.copy()
    corrected[::2, 0] ^= 1
    one_recoded[7] ^= 1
    assert (read_back(corrected).calls == observed.calls).all()
    for wrong in genotype[:, np.argsort(vcf_exchange.names("target", 40))], genotype[::-1], 1 - genotype, one_recoded:
        with pytest.raises(TaskError, match="reordered samples or markers, or recoded"):
            read_back(wrong)


def test_a_resident_answers_until_it_fails(tmp_path):
    resident = Resident(
        ["sh", "-c", r'while read word; do echo "$word"; [ $word = go ] || exit 4; printf "\0\n"; done'], "."
    )
    outcomes = [(resident.ask("sh", [word], tmp_path, ["as", "if"]), resident.alive()) for word in ("go", "go", "no")]
    assert outcomes == [((0, "as if\ngo\n"), True)] * 2 + [((4, "as if\nno\n"), False)]


@pytest.mark.needs("minimac4")
def test_minimac_takes_more_targets_than_it_imputes_at_a_time():
    genotype, typed = mosaics(samples=260), np.arange(60) % 2 == 0
    true = genotype[:, :210].sum(axis=2, dtype=np.int8)
    calls = np.where(typed[:, None], true, np.int8(-1))
    observed = Observed(np.arange(1, 61) * 100_000, np.arange(60) / 10, calls, typed, genotype[:, 210:].copy())
    assert (minimac.impute(observed, named_rng(1), minimac.Minimac()).calls != true)[~typed].mean() < 0.1
