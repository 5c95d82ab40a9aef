import gzip
import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from dataclasses import replace

import numpy as np
import psutil
import pytest

import sexed
from campaigns import ARRAY, RANDOM, empty_jar, is_running, mosaics, unruly_java, wait_for, write_campaign, write_vcf
from imputesweep.experiments.contract import processes
from imputesweep.experiments.contract.errors import TaskError
from imputesweep.experiments.contract.observed import Observed
from imputesweep.experiments.contract.population import Population
from imputesweep.experiments.contract.seeds import Seeds, named_rng
from imputesweep.experiments.contract.situation import MapFacts, Situation
from imputesweep.experiments.imputation import beagle
from imputesweep.experiments.imputation.beagle import bref3, jvm, program, text_files
from imputesweep.experiments.imputation.beagle.parameters import DEFAULTS, Beagle
from imputesweep.experiments.imputation.beagle.windows import windows_to_try
from imputesweep.experiments.imputation.panel_files import KEPT_BYTES, link_panel
from imputesweep.experiments.studies.imputation.study import IMPUTATION
from imputesweep.orchestrator.worker.meter import clock
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats.source import Source
from imputesweep.storage.genotypes import allele_counts, unphased_genotype
from imputesweep.storage.truths.importing import import_truth
from plans import plan_of
from support import BEAGLE_JAR, heard

needs_beagle = pytest.mark.needs("beagle")


@pytest.fixture
def observed():
    genotype, typed = mosaics(samples=40), np.arange(60) % 3 == 0
    calls = np.where(typed[:, None], allele_counts(genotype[:, :8]), np.int8(-1))
    return Observed(np.arange(1, 61) * 100_000, np.arange(1, 61) / 10, calls, typed, genotype[:, 8:].copy())


@pytest.fixture
def jars(tmp_path, monkeypatch):
    """Jars that hold nothing but their banner, named like 5.4.jar."""
    monkeypatch.setenv("PATH", unruly_java(tmp_path, "")["PATH"])
    for version in DEFAULTS:
        empty_jar(tmp_path / f"{version}.jar", version)
    return tmp_path


def planned(folder, body):
    with heard() as notes:
        return plan_of(write_campaign(folder, body)).layout, notes


def setting(lines):
    return f'[[settings]]\nalgorithm = "beagle"\n{lines}\n'


def java():
    return psutil.Process(jvm._warm.resident.process.pid)


@needs_beagle
@pytest.mark.parametrize("panel_size", [1, 2, 9, 250])
def test_a_binary_panel_gives_what_a_vcf_gives(panel_size, monkeypatch):
    """The markers are so dense that Beagle clusters them, which is where the panel's blocks show."""
    rng = np.random.default_rng(panel_size)
    genotype = sexed.outbred(rng, panel_size + 10, 900)
    genotype[::3] = rng.random(genotype[::3].shape) < rng.choice([0.002, 0.998], (300, 1, 1))  # rare variants
    typed = np.arange(900) % 3 == 1
    calls = np.where(typed[:, None], allele_counts(genotype[:, :10]), np.int8(-1))
    observed = Observed(100 * np.arange(1, 901), np.arange(900) / 1e4, calls, typed, genotype[:, 10:].copy())
    binary = beagle.impute(observed, named_rng(1), Beagle())
    monkeypatch.setattr(beagle, "BINARY", ())
    as_text = beagle.impute(observed, named_rng(1), Beagle())
    np.testing.assert_array_equal(binary.dosage, as_text.dosage)
    np.testing.assert_array_equal(binary.haplotypes, as_text.haplotypes)


def test_a_block_ends_before_the_common_marker_that_would_make_too_many_sequences():
    alleles, is_common = mosaics(markers=90).reshape(90, -1), np.arange(90) % 4 > 0
    for start, most in (0, 2), (7, 5), (20, 12), (80, 60):
        stop, sequence = bref3.next_block(alleles, is_common, start, most)
        sizes = [len(set(map(bytes, alleles[start:end][is_common[start:end]].T))) for end in range(start, 91)]
        assert stop == start + np.count_nonzero(np.array(sizes) <= most) - 1
        haplotypes = list(map(bytes, alleles[start:stop][is_common[start:stop]].T))
        assert len(set(zip(haplotypes, sequence.tolist(), strict=True))) == len(set(haplotypes)) == sequence.max() + 1


def test_a_panel_is_written_once_at_the_cost_of_no_task_and_the_oldest_go(observed, tmp_path):
    written = []

    def write(path):
        written.append(path)
        start = time.process_time()
        while time.process_time() < start + 0.2:
            path.write_text(str(len(written)))

    def text_of(name, panel, writer="a"):
        link_panel(tmp_path / name, observed.position, panel, writer, write)
        return (tmp_path / name).read_text()

    start = clock().cpu
    assert [text_of("one", observed.panel), text_of("same", observed.panel.copy())] == ["1", "1"]
    assert [text_of("other", 1 - observed.panel), text_of("newer", observed.panel, "b")] == ["2", "3"]
    assert abs(clock().cpu - start) < 0.1

    def fill_scratch(path):
        with path.open("wb") as file:
            file.truncate(KEPT_BYTES)

    link_panel(tmp_path / "large", observed.position, observed.panel, "c", fill_scratch)
    assert not any(path.exists() for path in written)


@needs_beagle
def test_a_jvm_that_has_run_other_tasks_gives_what_beagle_gives_by_hand(observed, tmp_path):
    write_vcf(tmp_path / "panel.vcf", observed.panel, separator="|")
    lines = write_vcf(tmp_path / "all.vcf", unphased_genotype(observed.calls)).read_text().replace("\ts", "\tt")
    (tmp_path / "chip.vcf").write_text("".join(line for line in lines.splitlines(True) if "./." not in line))
    by_hand = f"gt=chip.vcf ref=panel.vcf out=out ne=300 nthreads=1 seed={named_rng(1).integers(2**31)}"
    subprocess.run(["java", "-jar", BEAGLE_JAR, *by_hand.split()], cwd=tmp_path, check=True, capture_output=True)
    with gzip.open(tmp_path / "out.vcf.gz", "rt") as output:
        records = [line.split("\t") for line in output if line[0] != "#"]
    calls = np.array([[call.strip().split(":") for call in record[9:]] for record in records])

    other = allele_counts(mosaics(3, samples=21, missing=0.1))
    beagle.impute(Observed(observed.position, observed.cm, other, np.ones(60, bool)), named_rng(2), Beagle())
    first = java()
    estimate = beagle.impute(observed, named_rng(1), Beagle(ne=300))
    assert java() == first
    assert [[f"{a}|{b}" for a, b in row] for row in estimate.haplotypes.tolist()] == calls[..., 0].tolist()
    np.testing.assert_array_equal(estimate.dosage, calls[..., 1].astype(np.float32))
    assert estimate.r2.tolist() == pytest.approx([float(record[7][4:8]) for record in records])
    assert estimate.chosen == {"window": 40}


@needs_beagle
def test_a_task_is_charged_for_its_own_time_in_a_jvm_that_stays(observed):
    beagle.impute(observed, named_rng(1), Beagle())
    resident = jvm._warm.resident
    start, own_start = clock().cpu, sum(os.times()[:2])
    java_start = resident.cpu_seconds - resident.compiling_seconds
    beagle.impute(observed, named_rng(1), Beagle(iterations=200))
    in_java = resident.cpu_seconds - resident.compiling_seconds - java_start
    charged = clock().cpu - start - (sum(os.times()[:2]) - own_start)
    assert resident.compiling_seconds > 0 or sys.platform != "linux"
    assert charged > 0.03
    assert charged == pytest.approx(in_java, abs=0.1)


@needs_beagle
def test_the_first_task_of_a_jvm_is_charged_for_a_warm_run_alone(observed):
    processes.stop_residents()
    start = processes.programs_cpu_seconds()
    beagle.impute(observed, named_rng(1), Beagle())
    resident = jvm._warm.resident
    assert processes.programs_cpu_seconds() - start == pytest.approx(resident.last_charge, abs=0.05)
    assert 0 < resident.last_charge < resident.cpu_seconds - resident.compiling_seconds


def test_no_task_is_charged_for_the_start_of_a_resident(tmp_path):
    code = "import sys, time\nwhile time.process_time() < 0.2: pass\nfor _ in sys.stdin: print('\\0', flush=True)"
    start, resident = processes.programs_cpu_seconds(), processes.Resident([sys.executable, "-c", code], ".")
    for words in [], ["go"]:
        resident.ask("it", words, tmp_path, [])
    resident.stop()
    assert resident.cpu_seconds > 0.15
    assert -0.01 < processes.programs_cpu_seconds() - start < 0.1


@needs_beagle
def test_a_jar_that_takes_anothers_place_is_not_mistaken_for_it(observed, tmp_path):
    jar = shutil.copy(BEAGLE_JAR, tmp_path / "b.jar")
    beagle.impute(observed, named_rng(1), Beagle(jar=jar))
    empty_jar(tmp_path / "new.jar", "5.4")
    (tmp_path / "new.jar").replace(jar)
    with pytest.raises(TaskError, match="status 1"):
        beagle.impute(observed, named_rng(1), Beagle(jar=jar))


@needs_beagle
def test_a_jar_for_a_later_java_is_refused_first(tmp_path):
    with zipfile.ZipFile(tmp_path / "b.jar", "w") as jar:
        jar.writestr("main/Main.class", b"\xca\xfe\xba\xbe\0\0\0\x8f(version 5.5)")
    with pytest.raises(InputError, match=r"needs Java 99 or later, and .* is Java \d+"):
        program.find(Beagle(jar=tmp_path / "b.jar"))


@needs_beagle
def test_beagle_accepts_every_parameter(observed):
    defaults = DEFAULTS[program.find(Beagle()).version]
    changed = {"err": 1e-5, "em": False, "window": 50, "nthreads": 1}
    values = {name: changed[name] if name in changed else 2 * default for name, default in defaults.items()}
    assert beagle.impute(observed, named_rng(1), Beagle(**values)).calls.min() == 0


@needs_beagle
def test_a_window_that_loses_markers_fails_and_says_what_to_do(observed):
    early = observed.typed & (np.arange(60) < 20)
    short = replace(observed, typed=early, calls=np.where(early[:, None], observed.calls, np.int8(-1)))
    with pytest.raises(TaskError, match="wider `window`") as failure:
        beagle.impute(short, named_rng(1), Beagle(window=2.5, overlap=0.5))
    assert "window=2.5" in failure.value.log


@needs_beagle
def test_cattle_need_no_window_whether_or_not_the_failure_is_foreseen(data, tmp_path, monkeypatch):
    source = Source(path=data / "cattle_4breeds/cattle.vcf.gz")
    herd, mask = Population(import_truth(source, tmp_path / "t.zarr").truth, ("1",)), IMPUTATION.masks["array"]
    design, _ = mask.design(herd, mask.parameters(every=10, targets=5, panel_size=20))
    ((observed, _),) = mask.hide(herd, Seeds(1, 0), design)
    foreseen = beagle.impute(observed, named_rng(1), Beagle())
    monkeypatch.setattr(beagle, "windows_to_try", lambda *_: [40.0, 50.0])
    retried = beagle.impute(observed, named_rng(1), Beagle())
    assert foreseen.chosen == retried.chosen == {"window": 50}
    np.testing.assert_array_equal(foreseen.dosage, retried.dosage)


def test_a_scaffold_with_one_marker_is_imputed():
    calls = np.array([[-1, 1, *[2] * 30]], np.int8)
    estimate = beagle.impute(Observed(np.array([9]), np.zeros(1), calls, np.ones(1, bool)), named_rng(1), Beagle())
    assert estimate.calls.tolist() == allele_counts(estimate.haplotypes).tolist() == [[2, 1, *[2] * 30]]


def test_a_dense_chromosome_gets_the_narrowest_window_that_works():
    cm = np.linspace(0, 200, 60_000)
    assert windows_to_try(cm, (cm < 30) | (cm > 85), overlap=2) == [50, 210]


@needs_beagle
def test_a_panel_with_long_gaps_can_be_phased(observed):
    cm = np.cumsum(np.where(np.arange(60) > 56, 90, 0.1))
    alone = Observed(observed.position, cm, allele_counts(observed.panel), np.ones(60, bool))
    assert (allele_counts(beagle.impute(alone, named_rng(1), Beagle()).haplotypes) == alone.calls).all()


@needs_beagle
def test_a_build_that_fails_only_on_a_second_run_is_run_cold_from_then_on(observed, monkeypatch):
    expected, asked = beagle.impute(observed, named_rng(1), Beagle()).dosage, []
    monkeypatch.setattr(jvm, "_needs_cold", set())
    monkeypatch.setattr(processes.Resident, "ask", lambda *given, shown: asked.append(shown) or (1, ""))
    for _ in range(2):
        np.testing.assert_array_equal(beagle.impute(observed, named_rng(1), Beagle()).dosage, expected)
    assert len(asked) == 1


@needs_beagle
def test_a_jvm_is_replaced_if_it_died_while_idle_and_ended_if_it_holds_much_memory(observed, monkeypatch):
    expected = beagle.impute(observed, named_rng(1), Beagle()).dosage
    first = java()
    first.kill()
    wait_for(lambda: not is_running(first))
    monkeypatch.setattr(jvm, "memory_for_program", lambda: 2**26)
    np.testing.assert_array_equal(beagle.impute(observed, named_rng(1), Beagle()).dosage, expected)
    assert not processes._residents


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGALRM], ids=["killed", "timed out"])
def test_a_busy_resident_ends_with_its_task_process_and_leaves_its_log(tmp_path, ending):
    code = (
        "import pathlib; from imputesweep.experiments.contract.processes import Resident; "
        "Resident(['sh', '-c', 'read word; echo $word $$; exec sleep 600'], '.').ask('sh', ['on'], pathlib.Path(), [])"
    )
    log = tmp_path / processes.LOG
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path) as owner:
        try:
            resident = psutil.Process(int(wait_for(lambda: log.exists() and log.read_text().split())[1]))
        finally:
            owner.send_signal(ending)
    wait_for(lambda: not is_running(resident), 10)


def test_a_panel_on_which_beagle_would_hang_never_reaches_it(observed):
    with pytest.raises(TaskError, match="missing calls"):
        beagle.impute(replace(observed, panel=mosaics(missing=0.1)), named_rng(1), Beagle())


def test_a_run_that_exits_well_but_did_not_finish_is_a_failure_and_its_heap_follows_the_worker(
    observed, tmp_path, monkeypatch
):
    for name, value in unruly_java(tmp_path, "gzip -c targets.vcf > imputed.vcf.gz").items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv(processes.MEMORY_VARIABLE, str(400 * 2**30))
    with pytest.raises(TaskError, match="did not finish") as failure:
        beagle.impute(observed, named_rng(1), Beagle())
    assert 290 * 1024 < int(failure.value.log.split("-Xmx")[1].split("m")[0]) < 300 * 1024


def test_the_files_of_version_3(tmp_path):
    calls, panel = np.array([[1, -1], [-1, -1]], np.int8), np.array([[[1, 0]], [[1, 1]]], np.int8)
    observed = Observed(np.array([5, 5]), np.zeros(2), calls, np.array([True, False]), panel)
    files = text_files.write_inputs(tmp_path, observed)
    assert [(tmp_path / files[role]).read_text() for role in ("unphased", "phased", "markers")] == [
        "I id targets0 targets0 targets1 targets1\nM 0 A C ? ?\n",
        "I id panel0 panel0\nM 0 C A\nM 1 C C\n",
        "0 1 A C\n1 2 A C\n",
    ]
    (tmp_path / "imputed.targets.phased.gz").write_bytes(gzip.compress(b"I id a a b b\nM 0 C A A A\nM 1 C C A C\n"))
    assert text_files.read_output(tmp_path, observed).dosage.tolist() == [[1, 0], [2, 1]]
    doses = b"marker alleleA alleleB a b\n0 A C 1 0.25\n1 A C 1.75 1\n"
    (tmp_path / "imputed.targets.dose.gz").write_bytes(gzip.compress(doses))
    (tmp_path / "imputed.targets.r2").write_text("0\t0.500\n1\tNaN\n")
    estimate = text_files.read_output(tmp_path, observed)
    assert estimate.haplotypes.tolist() == [[[1, 0], [0, 0]], [[1, 1], [0, 1]]]
    assert (estimate.dosage.tolist(), estimate.r2.tolist()) == ([[1, 0.25], [1.75, 1]], [0.5, 0])


@pytest.mark.parametrize(
    ("main", "banner", "version"),
    [
        ("phaser/PhaseMain", "Beagle version 3.3.1 (26 Dec 2010)", "3.3"),
        ("main/Main", "beagle.jar (r1399)", "4.0"),
        ("main/Main", "beagle.21Jan17.6cc.jar (version 4.1)", "4.1"),
    ],
)
def test_the_version_is_read_from_the_jar(jars, main, banner, version):
    with zipfile.ZipFile(jars / "any.jar", "w") as jar:
        jar.writestr(f"{main}.class", f"\0\1{banner}\1")
    assert program.find(Beagle(jar=jars / "any.jar")).version == version


@pytest.mark.parametrize(
    ("jar", "values", "words"),
    [
        ("none", {}, "not at .*none.jar"),
        ("page", {}, "page.jar cannot be read"),
        ("6.0", {}, "6.0.jar is Beagle 6.0; imputesweep drives 3.3, 4.0"),
        ("5.4", {"initial_lr": 10}, "has no parameter initial_lr, which belongs to 5.5"),
        ("4.0", {"ne": 1e5}, r"Beagle 4.0 \(.*4.0.jar\) has no parameter ne, which belongs to 4.1, 5.0"),
        ("4.1", {"window": 100}, "window = 100 to be over twice overlap = 3000.*markers"),
        ("4.0", {"window": 100.5, "overlap": 0}, "whole numbers"),
        ("5.1", {"window": 4}, "at least 1.1 times overlap = 4"),
        ("5.0", {"step": 13}, "at most twice imp_segment"),
        ("5.0", {"err": 0}, "at least 1e-10"),
        ("3.3", {"niterations": 0}, "at least 1"),
    ],
)
def test_what_a_version_would_refuse_is_refused_first(jars, jar, values, words):
    (jars / "page.jar").write_text("<html>")
    empty_jar(jars / "6.0.jar", "6.0")
    with pytest.raises(InputError, match=words):
        program.find(Beagle(jar=jars / f"{jar}.jar", **values))


def test_each_version_has_its_own_defaults(jars):
    both = setting('jar = ["5.0.jar", "5.4.jar"]')
    layout, _ = planned(jars, ARRAY + both + both + "ne = [1e5, 1e6]\n" + setting('jar = "4.0.jar"'))
    assert [(entry.label, entry.values["version"], entry.values.get("ne")) for entry in layout.settings] == [
        ("beagle jar=5.0.jar", "5.0", 1e6),
        ("beagle jar=5.4.jar", "5.4", 1e5),
        ("beagle jar=5.0.jar ne=100000", "5.0", 1e5),
        ("beagle jar=5.4.jar ne=1000000", "5.4", 1e6),
        ("beagle jar=4.0.jar", "4.0", None),
    ]
    assert '"beagle": "5.0 and 5.4 and 4.0"' in layout.attributes["versions"]


@pytest.mark.parametrize(
    ("scenario", "lines", "idle"),
    [
        (RANDOM, "ne = [10, 100]", ["ne"]),
        (RANDOM, "ne = [10, 100]\nem = false\nimp_states = 100", []),
        (ARRAY, "ne = [10, 100]\nerr = [0.1, 0.2]", []),
        (RANDOM, "err = [0.1, 0.2]\nimp_states = [100, 1600]", ["err", "imp_states"]),
        (ARRAY, 'window = [3, 20]\nphaser = ["hmm", "beagle"]', []),
        (RANDOM, 'phaser = ["hmm", "beagle"]', ["phaser"]),
        (ARRAY, 'window = [3, 20, "auto"]', ["window"]),
        (ARRAY + "cm_per_mb = 10\n", 'window = [20, "auto"]', []),
        (RANDOM, setting('jar = "5.0.jar"\nne = [10, 100]'), []),
    ],
)
def test_check_says_when_a_sweep_is_in_vain(jars, scenario, lines, idle):
    _, notes = planned(jars, scenario + setting(f'jar = "5.4.jar"\n{lines}'))
    assert [note.split("beagle's ")[1].split()[0] for note in notes if "in vain" in note] == idle


@pytest.mark.parametrize(
    ("values", "mapped", "line"),
    [
        ({"version": "5.4", "ne": 1e5, "window": "auto", "chosen_window": 40.0}, False, "out=OUT"),
        ({"version": "5.1", "ne": 1e5, "nthreads": 4}, True, "map=GENETIC.map out=OUT ne=100000 nthreads=4"),
        ({"version": "5.4", "window": "auto", "chosen_window": 45.0, "overlap": 2}, False, "out=OUT window=50"),
        ({"version": "4.0", "window": 4000.0, "burnin_its": 7}, True, "out=OUT window=4000 burnin-its=7"),
    ],
)
def test_the_winners_command_line(values, mapped, line):
    situation = Situation(frozenset(["panel"]), map=MapFacts(mapped, 100, 40.2))
    words = program.command_line({"jar": "b.jar", **values}, situation).words
    assert " ".join(words) == f"java -jar b.jar gt=TARGETS.vcf.gz ref=PANEL.vcf.gz {line}"
