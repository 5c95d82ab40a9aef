import gzip
import importlib
import json
import os
import re
import shutil
import subprocess
from contextlib import nullcontext

import cyvcf2
import numpy as np
import pytest

from campaigns import ARRAY, RANDOM, mosaics, unruly_java, write_campaign, write_vcf
from imputesweep.experiments.contract.errors import TaskError
from imputesweep.orchestrator.applying.request import Request
from imputesweep.orchestrator.applying.with_campaign import apply
from imputesweep.orchestrator.campaign.reading import read_campaign
from imputesweep.orchestrator.campaign.starter import start_campaign
from imputesweep.orchestrator.clusters.cluster import local_cluster
from imputesweep.orchestrator.running.driver import drive
from imputesweep.orchestrator.worker.guard import close_task_processes
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats.source import Source
from imputesweep.storage.formats.writers.table import OUTPUT_FORMATS, OutputFormat
from imputesweep.storage.results.reading import open_results
from support import CASES, heard, imputesweep

SETTINGS = '[[settings]]\nalgorithm = "major"\n[[settings]]\nalgorithm = "hmm"\n'
HERD = [mosaics(seed, samples=70, missing=0.03) for seed in (1, 2)]
N = 60  # the others are held out


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(1) as connected:
        yield connected


@pytest.fixture(scope="module")
def campaign(tmp_path_factory, cluster):
    folder = tmp_path_factory.mktemp("campaign")
    write_vcf(folder / "herd.vcf", *(genotype[:, :N] for genotype in HERD))
    return ran(write_campaign(folder, RANDOM + ARRAY + SETTINGS, "replicates = 3"), cluster)


def ran(path, cluster):
    drive(read_campaign(path), lambda: nullcontext(cluster))
    return path


def applied(campaign, targets, out, cluster, scenario=None, setting=None, **options):
    """What was told."""
    with heard() as told:
        request = Request(Source(path=targets), out, **options)
        apply(read_campaign(campaign), request, lambda: nullcontext(cluster), scenario=scenario, setting=setting)
    return "\n".join(told)


def refused(campaign, targets, out, setting=None, **options):
    def connect():
        pytest.fail("cluster time was spent")

    with pytest.raises(InputError) as caught:
        apply(read_campaign(campaign), Request(Source(path=targets), out, **options), connect, setting=setting)
    return str(caught.value)


def vcf(path, samples, *records):
    """Each record is "CHROM POS ID REF ALT call ..."."""
    head = '##fileformat=VCFv4.2\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
    columns = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *samples]
    rows = [[*cells[:5], ".", ".", ".", "GT", *cells[5:]] for cells in map(str.split, records)]
    path.write_text(head + "".join("\t".join(row) + "\n" for row in [columns, *rows]))
    return path


def records(path):
    with gzip.open(path, "rt") as file:
        return [line.rstrip("\n").split("\t") for line in file if not line.startswith("#")]


def counts(path):
    return np.array([record.genotype.array()[:, :2].sum(axis=1) for record in cyvcf2.VCF(str(path))])


def chip(path):
    """The held-out samples at every fourth marker, on a chip with its own chromosome names, strands and alleles."""
    rows = []
    for number, genotype in enumerate(HERD, 1):
        for i in range(0, len(genotype), 4):
            alleles, swap = [("A G", False), ("G A", True), ("T C", False), ("C T", True)][i // 4 % 4]
            calls = ["./." if a < 0 else f"{a ^ swap}/{b ^ swap}" for a, b in genotype[i, N:]]
            rows.append(f"chr{number} {(i + 1) * 100_000} probe{number}_{i} {alleles} {' '.join(calls)}")
    return vcf(path, [f"new{i}" for i in range(10)], *reversed(rows))


def test_the_populations_own_file_is_filled_by_the_random_scenarios_winner(campaign, cluster, tmp_path):
    told = applied(campaign, campaign.with_name("herd.vcf"), tmp_path / "out.vcf.gz", cluster)
    assert "Applying 'hmm', the best in scenario 'herd random rate=0.1'" in told
    given, got = np.vstack(HERD)[:, :N].sum(axis=2), counts(tmp_path / "out.vcf.gz")
    assert (got == given)[given >= 0].all()
    whole = np.vstack([mosaics(seed, samples=70) for seed in (1, 2)])[:, :N].sum(axis=2)
    assert (got != whole)[given < 0].mean() < 0.15
    assert f"Filled {(given < 0).sum()} missing calls; 0 stay missing." in told

    written = list(cyvcf2.VCF(str(tmp_path / "out.vcf.gz")))
    assert [record.INFO.get("FILLED", 0) for record in written] == (given < 0).sum(axis=1).tolist()
    assert [record.INFO.get("ERR") is not None for record in written] == (given < 0).any(axis=1).tolist()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.samples.csv", "out.vcf.gz", "out.vcf.gz.csi"]
    assert not (campaign.with_suffix(".out") / "driver").exists()


def test_a_chip_is_aligned_and_lifted_by_the_array_scenarios_winner(campaign, cluster, tmp_path):
    out = tmp_path / "out.vcf.gz"
    told = applied(campaign, chip(tmp_path / "chip.vcf"), out, cluster)
    for words in ["8 markers with REF and ALT swapped", "14 markers on the other strand", "2 chromosomes renamed"]:
        assert words in told
    truth, got = np.vstack(HERD)[:, N:].sum(axis=2), counts(out)
    typed = np.arange(len(truth)) % 4 == 0
    assert (got == truth)[typed][truth[typed] >= 0].all()
    assert ["IMP" not in record[7] for record in records(out)] == typed.tolist()
    assert [record.ID for record in cyvcf2.VCF(str(out))("2:100000-200000")] == ["probe2_0", "m2_1"]

    applied(campaign, tmp_path / "chip.vcf", out, cluster, setting="major", force=True)
    errors = [(calls != truth)[~typed][truth[~typed] >= 0].mean() for calls in (got, counts(out))]
    assert errors[0] < 0.7 * errors[1]


AWKWARD = [  # of a male, a phased sample, one with half calls and one with no call
    "1 100000 m1_0 G A 1 1|0 ./0 ./.",
    "1 100000 second_probe A G 0 0|1 ./1 ./.",
    "1 150000 theirs_only C T . 0|0 0/1 ./.",
    "1 200000 m1_1 A G,T 2 2|1 ./2 ./.",
    "1 300000 m1_2 A . . 0|0 0/0 ./.",
    "1 400000 m1_3 A G 1 .|. 1|. ./.",
    "1 500000 m1_4 A C 1 0|1 ./. ./.",
    "1 600000 m1_5 A G 0 1|0 0/1 ./.",
    "1 700000 no_alt T . 0 0|0 ./. ./.",
    "2 100000 m2_0 A G . 1|0 0/1 ./.",
    "wheat 900000000 far A G 1 0|1 ./. ./.",
    "3 0 nowhere A G 0 0|1 ./. ./.",
]


@pytest.fixture(scope="module")
def awkward(campaign, cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    targets = vcf(folder / "in.vcf", ["<script>", "=1+1", "0042", "Ærø"], *AWKWARD)
    return folder / "out.vcf.gz", applied(campaign, targets, folder / "out.vcf.gz", cluster)


def test_no_call_sample_or_marker_is_lost_or_changed(awkward):
    out, told = awkward
    assert cyvcf2.VCF(str(out)).samples == ["<script>", "=1+1", "0042", "Ærø"]
    written = [(row[:5], [cell.split(":")[0] for cell in row[9:]]) for row in records(out) if "IMP" not in row[7]]
    got = {fixed[2]: " ".join(fixed + calls) for fixed, calls in written}
    assert len(written) == len(got) == len(AWKWARD)
    for line in AWKWARD:
        if line.split()[2] not in ("m1_0", "m1_2", "m1_3", "m1_5", "nowhere"):
            assert got[line.split()[2]] == line
    assert got["nowhere"] == "unplaced 0 nowhere A G 0 0|1 ./. ./."
    assert got["m1_0"] in {f"1 100000 m1_0 A G 0 0|1 {other}/1 ./." for other in "01"}
    assert got["m1_2"] in {f"1 300000 m1_2 A G {filled} 0|0 0|0 ./." for filled in "01"}
    assert re.fullmatch(r"1 400000 m1_3 A G 1 [01]\|[01] 1\|[01] \./\.", got["m1_3"])
    assert re.fullmatch(r"1 600000 m1_5 A G 0 1\|0 (0\|1|1\|0) \./\.", got["m1_5"])
    assert "2 chromosomes with under 2 matched markers, written as given: '2', 'wheat'" in told
    assert "2 markers with other alleles" in told
    assert "warning: Matched" in told


def test_dosages_agree_with_the_calls(awkward):
    rows = {row[2]: row for row in records(awkward[0]) if "IMP" not in row[7]}
    assert rows["m1_1"][8:] == ["GT", "2", "2|1", "./2", "./."]
    assert rows["m1_5"][8:] in [["GT:DS", "0:0", "1|0:1", f"{het}:1", "./.:."] for het in ("0|1", "1|0")]
    assert rows["no_alt"][8] == "GT"
    assert "WAS=3:0" in rows["nowhere"][7]
    lifted = [row[9].split(":") for row in records(awkward[0]) if "IMP" in row[7]]
    assert len(lifted) == 56
    assert all(abs(int(call) - float(dosage)) <= 0.5 for call, dosage in lifted if dosage != ".")
    assert sum(dosage != "." for _, dosage in lifted) > 28


@pytest.mark.needs("bcftools", "plink2")
def test_bcftools_and_plink2_read_the_output(awkward, tmp_path):
    view = subprocess.run(["bcftools", "view", "-H", "-r", "wheat", awkward[0]], capture_output=True, text=True)
    assert (view.stdout.split("\t")[2], view.stderr) == ("far", "")
    options = ["--vcf-half-call", "m", "--allow-extra-chr", "--make-pgen", "--threads", "1", "--memory", "640"]
    subprocess.run(["plink2", "--vcf", awkward[0], *options, "--out", tmp_path / "p"], check=True)
    assert sum(line[0] != "#" for line in (tmp_path / "p.pvar").read_text().splitlines()) == len(records(awkward[0]))


def test_the_swapped_case_is_recoded_and_reported(cluster, tmp_path):
    shutil.copy(CASES / "05_swapped_panel.vcf", tmp_path / "herd.vcf")
    body = '[[scenarios]]\nmask = "array"\nevery = 2\n' + SETTINGS
    path = ran(write_campaign(tmp_path, body, "replicates = 1"), cluster)
    told = applied(path, CASES / "05_swapped_target.vcf", tmp_path / "out.vcf.gz", cluster)
    assert "1 marker with REF and ALT swapped, recoded: '1:2000'" in told
    k1, k2, k3, k4 = counts(tmp_path / "out.vcf.gz").tolist()
    assert (k1, k2[:3], k4) == ([0, 1, 2, 0], [0, 1, 2], [1, 0, 2, 1])
    assert min(k2 + k3) >= 0

    assert "were compared at lifting a chip" in applied(path, tmp_path / "herd.vcf", tmp_path / "own.vcf.gz", cluster)


@pytest.mark.needs("beagle")
def test_beagle_fills_both_probes_of_a_site(cluster, tmp_path):
    shutil.copy(CASES / "03_duplicate_marker.vcf", tmp_path / "herd.vcf")
    path = ran(write_campaign(tmp_path, RANDOM + '[[settings]]\nalgorithm = "beagle"', "replicates = 1"), cluster)
    lines = [line.split("\t") for line in (tmp_path / "herd.vcf").read_text().splitlines() if line[0] != "#"]
    targets = vcf(
        tmp_path / "in.vcf", "xy", *(" ".join([*row[:5], "0/1", "./." if "k2" in row[2] else "0/0"]) for row in lines)
    )
    told = applied(path, targets, tmp_path / "out.vcf.gz", cluster, setting="beagle")
    assert [row[2] for row in records(tmp_path / "out.vcf.gz")] == ["k1", "k2", "k2_again", "k3"]
    assert "Filled 2 missing calls; 0 stay missing." in told


def test_lines_are_filled_without_the_pairs_that_were_made_of_them(cluster, tmp_path):
    write_vcf(tmp_path / "herd.vcf", HERD[0][:, :N, [0, 0]])
    write_vcf(tmp_path / "other.vcf", HERD[1])
    body = RANDOM + '[[settings]]\nalgorithm = "hmm"\n'
    path = ran(write_campaign(tmp_path, body, "replicates = 1"), cluster)
    applied(path, tmp_path / "herd.vcf", tmp_path / "plain.vcf.gz", cluster)

    prepared = 'pseudo_s0 = true\n[populations.other]\npath = "other.vcf"\n'
    path = ran(write_campaign(tmp_path, prepared + body, "replicates = 1"), cluster)
    told = applied(path, tmp_path / "herd.vcf", tmp_path / "paired.vcf.gz", cluster)
    assert "compared on pairs of these lines" in told
    plain, paired = ([row[9:] for row in records(tmp_path / f"{name}.vcf.gz")] for name in ("plain", "paired"))
    assert plain == paired


def test_markers_that_a_filter_removed_are_written_as_given(cluster, tmp_path):
    write_vcf(tmp_path / "herd.vcf", HERD[0])
    body = "min_call_rate = 0.96\n" + RANDOM + '[[settings]]\nalgorithm = "major"\n'
    path = ran(write_campaign(tmp_path, body, "replicates = 1"), cluster)
    told = applied(path, tmp_path / "herd.vcf", tmp_path / "out.vcf.gz", cluster)
    given, got = HERD[0].sum(axis=2), counts(tmp_path / "out.vcf.gz")
    removed = (given >= 0).mean(axis=1) < 0.96
    assert f"{removed.sum()} markers that the population lacks or has filtered out" in told
    assert (got == given)[removed].all()
    assert (got[~removed] >= 0).all()

    (path.with_suffix(".out") / "truths/herd.zarr/zarr.json").unlink()
    assert "is damaged, so it is made again" in applied(path, tmp_path / "herd.vcf", tmp_path / "again.vcf.gz", cluster)
    assert records(tmp_path / "again.vcf.gz") == records(tmp_path / "out.vcf.gz")


def test_the_winner_is_applied_after_the_population_and_the_campaign_have_grown(campaign, cluster, tmp_path):
    copy = shutil.copytree(campaign.parent, tmp_path / "moved") / campaign.name
    targets, out = chip(tmp_path / "chip.vcf"), tmp_path / "out.vcf.gz"
    before = {path: path.read_bytes() for path in copy.with_suffix(".out").rglob("*.zarr/**/*") if path.is_file()}
    write_vcf(copy.with_name("herd.vcf"), *(np.hstack([one[:, :N], one[:, :5, ::-1] * 0]) for one in HERD))
    copy.write_text(copy.read_text() + '[[settings]]\nalgorithm = "knn"\n')

    told = applied(copy, targets, out, cluster, with_panel=True)
    assert "Applying 'hmm', the best in scenario 'herd array every=4 targets=6 panel_size=54'." in told
    assert "has changed since that was found" in told
    assert f"s{N}" in cyvcf2.VCF(str(out)).samples
    assert "Applying 'knn', as asked" in applied(copy, targets, out, cluster, setting="knn", force=True)
    assert before and all(path.read_bytes() == content for path, content in before.items())

    copy.write_text(copy.read_text().replace('"hmm"', '"mean"'))
    assert "'hmm' has won" in refused(copy, targets, out, force=True)


def test_a_scenario_that_is_named_gives_its_map_and_decides_whether_markers_are_added(campaign, cluster, tmp_path):
    shutil.copy(campaign.with_name("herd.vcf"), tmp_path)
    body = RANDOM + ARRAY + ARRAY + "cm_per_mb = 100\n" + '[[settings]]\nalgorithm = "hmm"\nne = 100\n'
    path = ran(write_campaign(tmp_path, body, "replicates = 1"), cluster)
    targets, out = chip(tmp_path / "chip.vcf"), tmp_path / "out.vcf.gz"
    written = []
    for label in open_results(path)["scenario"].values.tolist():
        applied(path, targets, out, cluster, scenario=label, force=True, fill_all=True)
        written.append(counts(out))
    filled, plain, stretched = written
    assert (len(filled), len(plain)) == (30, 120)
    truth = np.vstack(HERD)[:, N:].sum(axis=2)
    assert (plain != truth)[truth >= 0].mean() < 0.8 * (stretched != truth)[truth >= 0].mean()


def test_nothing_is_written_over_unasked_and_an_input_never(campaign, tmp_path):
    targets, old = tmp_path / "in.vcf.gz", tmp_path / "old.vcf.gz"
    targets.write_bytes(gzip.compress(campaign.with_name("herd.vcf").read_bytes()))
    old.write_text("mine")
    (tmp_path / "link.vcf.gz").symlink_to(targets)
    assert "--force" in refused(campaign, targets, old)
    assert "is an input" in refused(campaign, targets, targets, force=True)
    assert "is an input" in refused(campaign, targets, tmp_path / "link.vcf.gz", force=True)
    assert "must end in .vcf.gz" in refused(campaign, targets, tmp_path / "out.txt")
    (tmp_path / "new.samples.csv").write_text("sample,breed\n")
    assert "new.samples.csv: exists already" in refused(campaign, targets, tmp_path / "new.vcf.gz")
    assert "not a folder" in refused(campaign, targets, tmp_path / "absent" / "out.vcf.gz")
    assert "did you mean 'major'?" in refused(campaign, targets, old, force=True, setting="mayor")
    assert old.read_text() == "mine"


def test_the_scenario_nearest_to_the_targets_is_chosen(campaign, cluster, tmp_path):
    shutil.copy(campaign.with_name("herd.vcf"), tmp_path)
    scenarios = RANDOM.replace("0.1", "[0.02, 0.3]") + ARRAY.replace("4", "[3, 20]") + "panel_size = [10, 40]\n"
    body = scenarios + '[[settings]]\nalgorithm = "major"\n'
    path = ran(write_campaign(tmp_path, body, "replicates = 1"), cluster)
    out, targets = tmp_path / "out.vcf.gz", chip(tmp_path / "chip.vcf")
    assert "'herd random rate=0.02'" in applied(path, tmp_path / "herd.vcf", out, cluster)
    assert "every=3 targets=6 panel_size=40'" in applied(path, targets, out, cluster, force=True)
    told = applied(path, targets, out, cluster, force=True, scenario="herd array every=20 targets=6 panel_size=10")
    assert "compared on a chip with 5.0% of the markers, and the targets have 25.0%" in told

    path = write_campaign(tmp_path, '[populations.other]\npath = "chip.vcf"\n' + RANDOM + SETTINGS, "replicates = 1")
    assert "'other random rate=0.1'" in applied(ran(path, cluster), targets, out, cluster, force=True)
    message = refused(path, CASES / "05_swapped_target.vcf", out, force=True)
    assert "several populations; choose with --scenario from 'herd random rate=0.1', 'other random rate=0.1'" in message


def test_a_setting_that_fails_leaves_the_old_output_as_it_was(tmp_path, monkeypatch):
    for name, value in unruly_java(tmp_path, "echo 'ERROR: out of order'; exit 1").items():
        monkeypatch.setenv(name, value)
    path = write_campaign(tmp_path, RANDOM + '[[settings]]\nalgorithm = "beagle"', "replicates = 1")
    out = tmp_path / "out.vcf.gz"
    out.write_text("old")
    close_task_processes()  # an idle one would have the real Java on its PATH
    with local_cluster(1) as own:
        assert "no setting has won" in refused(ran(path, own), tmp_path / "herd.vcf", out, force=True)
        with pytest.raises(TaskError, match=r"on chromosome '[12]': Beagle ended with status 1: ERROR: out of order"):
            applied(path, tmp_path / "herd.vcf", out, own, force=True, setting="beagle")
    assert out.read_text() == "old"


def test_the_command_line(campaign, tmp_path):
    out = tmp_path / "out.vcf.gz"
    done = imputesweep("apply", campaign, "--targets", chip(tmp_path / "in.vcf"), "--out", out, "--workers", 1)
    assert (done.returncode, len(records(out))) == (0, 120), done.stderr
    assert f"Wrote {out}, its index and" in done.stdout


def test_failed_sites_keep_their_filter_and_a_call_with_no_reads_is_filled(campaign, cluster, tmp_path):
    lines = campaign.with_name("herd.vcf").read_text().splitlines()
    start = next(number for number, line in enumerate(lines) if not line.startswith("#"))
    failed, passed = (line.split("\t") for line in lines[start : start + 2])
    failed[6], passed[6] = "LowQual;q10", "PASS"
    passed[8:] = ["GT:DP", "0/0:0", *("1/1:9" for _ in passed[10:])]
    failed[8:] = ["GT:DP", "./.:0", "0/0:0", *(f"{call}:9" for call in failed[11:])]
    lines[start : start + 2] = "\t".join(failed), "\t".join(passed)
    (targets := tmp_path / "in.vcf").write_text("\n".join(lines) + "\n")

    told = applied(campaign, targets, tmp_path / "out.vcf.gz", cluster, setting="major")
    rows = records(tmp_path / "out.vcf.gz")
    assert len(rows) == len(lines) - start
    assert [row[6] for row in rows[:3]] == ["LowQual;q10", "PASS", "."]
    assert (rows[0][7], *rows[0][9:11]) == ("ALIGN=filtered", "./.:.:0", "0/0:0:0")
    assert "Read 1 call of 0/0 with no reads as missing" in told
    assert "FILLED=1" in rows[1][7]
    assert rows[1][9].startswith("1/1")
    assert "1 marker that failed FILTER" in told
    assert "##FILTER=<ID=q10," in cyvcf2.VCF(str(tmp_path / "out.vcf.gz")).raw_header

    request = Request(Source(path=targets, keep_filtered=True), tmp_path / "kept.vcf.gz")
    apply(read_campaign(campaign), request, lambda: nullcontext(cluster), setting="major")
    first = records(request.out)[0]
    assert first[6] == "LowQual;q10"
    assert not first[9].startswith(".")


@pytest.mark.parametrize(
    ("name", "named"), [("38_rad_one_snp_a_locus.vcf", True), ("38_rad_mostly_one_snp.vcf", False)]
)
def test_rad_loci_are_all_scored_and_filled_and_keep_their_places(cluster, tmp_path, name, named):
    text = (CASES / name).read_text()
    (targets := tmp_path / "rad.vcf").write_text(text if named else re.sub(r"\tk\d+\t", "\t.\t", text))
    path = ran(start_campaign(Source(path=targets), tmp_path / "rad.toml", force=False), cluster)
    hidden = open_results(path, population="rad")["marker_sums"].sel(count="hidden").values
    assert hidden.reshape(-1, 12).any(axis=0).all()

    told = applied(path, targets, tmp_path / "out.vcf.gz", cluster)
    assert "Filled 12 missing calls; 0 stay missing." in told
    given = [line.split("\t") for line in targets.read_text().splitlines() if not line.startswith("#")]
    for before, after in zip(given, records(tmp_path / "out.vcf.gz"), strict=True):
        assert after[:5] == before[:5]
        assert all(call in ("./.", cell[:3]) for call, cell in zip(before[9:], after[9:], strict=True))


TOY_FORMAT = """
import json

def write_part(path, genotypes, info):
    columns = genotypes.variant_id, genotypes.variant_info["IMP"], genotypes.variant_info["ERR_N"], genotypes.counts
    path.write_text("".join(json.dumps(row) + "\\n" for row in zip(*(column.tolist() for column in columns))))

def join_parts(out, header, parts):
    out.write_text(json.dumps(header.samples) + "\\n" + "".join(part.read_text() for part in parts))
"""


def test_a_new_output_format_is_one_file_and_one_entry(campaign, cluster, tmp_path, monkeypatch):
    targets = chip(tmp_path / "chip.vcf")
    applied(campaign, targets, tmp_path / "out.vcf.gz", cluster, setting="major")
    (tmp_path / "toy_format.py").write_text(TOY_FORMAT)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    close_task_processes()  # an idle one would not find the file
    toy = importlib.import_module("toy_format")
    monkeypatch.setitem(OUTPUT_FORMATS, ".jsonl", OutputFormat(toy.write_part, toy.join_parts))

    out = tmp_path / "out.jsonl"
    told = applied(campaign, targets, out, cluster, setting="major")
    assert f"Wrote {out}, {tmp_path / 'out.samples.csv'} and" in told  # and no index
    samples, *rows = map(json.loads, out.read_text().splitlines())
    as_vcf = cyvcf2.VCF(str(tmp_path / "out.vcf.gz"))
    assert samples == as_vcf.samples
    assert rows == [
        [record.ID, bool(record.INFO.get("IMP")), record.INFO.get("ERR_N", -1), calls]
        for record, calls in zip(as_vcf, counts(tmp_path / "out.vcf.gz").tolist(), strict=True)
    ]
    assert " or .jsonl" in refused(campaign, targets, tmp_path / "out.txt")
