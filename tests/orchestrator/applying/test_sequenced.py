"""Files of reads on their whole way: import, `init`, `impute` and `apply`."""

from contextlib import nullcontext
from dataclasses import replace

import cyvcf2
import numpy as np
import pytest
from small_windows import cut_small

import bred
import sequenced
from held_out import sample_table, write
from imputesweep.orchestrator.applying.request import Request
from imputesweep.orchestrator.applying.with_campaign import apply
from imputesweep.orchestrator.applying.without_campaign import impute
from imputesweep.orchestrator.campaign.reading import read_campaign
from imputesweep.orchestrator.clusters.cluster import local_cluster
from imputesweep.storage.formats.source import Source
from imputesweep.storage.truths.importing import import_truth
from plans import plan_of, run_here
from support import heard, imputesweep

HERD = bred.herd(4, size=60, generations=3, markers=400, chromosomes=2)
PANEL, CALVES = (bred.genotypes(HERD, errors=0).isel(samples=side) for side in (~HERD.last, HERD.last))
DEPTH = np.random.default_rng(0).gamma(0.5, 2, (800, 1))
READS = sequenced.draw_reads(np.random.default_rng(0), CALVES.counts, DEPTH)


@pytest.fixture(scope="module")
def connect():
    with local_cluster(1) as cluster:
        yield lambda: nullcontext(cluster)


@pytest.fixture
def run(connect, tmp_path):
    def imputed(reads=READS, targets=CALVES, panel=PANEL, fields="GT:AD", setting=None, pedigree=None, **options):
        source = Source(path=sequenced.write_reads(tmp_path / "t.vcf", targets, reads, fields), pedigree=pedigree)
        panel = panel and Source(path=write(tmp_path / "p.vcf", panel))
        with heard() as told:
            impute(Request(source, tmp_path / "out.vcf", force=True, **options), connect, panel=panel, setting=setting)
        return "\n".join(told), read_back(tmp_path / "out.vcf"), sample_table(tmp_path / "out.vcf")

    return imputed


def read_back(path):
    records = list(cyvcf2.VCF(str(path), gts012=True))
    widths = {"DS": 1, "GP": 3, "AD": 2}
    fields = {
        key: np.array(
            [
                np.broadcast_to(one.format(key) if key in one.FORMAT else -1, (one.gt_types.size, width))
                for one in records
            ]
        )
        for key, width in widths.items()
    }
    return fields | {"GT": np.array([np.where(one.gt_types == 3, -1, one.gt_types) for one in records])}


def test_shallow_calls_are_revised_and_counted_with_honest_errors_and_the_reads_stay(run):
    told, out, table = run()
    given, depth, wrong = sequenced.hard_calls(READS), READS.sum(axis=2), out["GT"] != CALVES.counts
    is_shallow, changed = (depth > 0) & (depth < 10), (out["GT"] != given) & (depth > 0)

    assert wrong.mean() < 0.03
    assert not changed[~is_shallow].any()
    assert f"Weighed {is_shallow.sum():,} calls with under 10 reads and revised {changed.sum():,};" in told
    assert table["revised"].tolist() == changed.sum(axis=0).tolist()
    assert table["imputed"].tolist() == (depth == 0).sum(axis=0).tolist()
    for count, stated, among in ("imputed", "expected_error", depth == 0), ("weighed", "weighed_error", is_shallow):
        assert 1 / 1.5 < np.average(table[stated], weights=table[count]) / wrong[among].mean() < 1.5
    assert np.array_equal(out["AD"], READS)
    assert out["GP"].sum(axis=2) == pytest.approx(1, abs=1e-6)
    assert out["GP"] @ np.arange(3) == pytest.approx(out["DS"][..., 0], abs=0.021)


@pytest.mark.parametrize("options", [{"keep_calls": True}, {"setting": "hmm reads=false"}, {"setting": "ld_knn"}])
def test_calls_stay_if_asked_or_if_the_setting_takes_no_reads_and_the_stated_error_is_still_true(options, run):
    told, out, table = run(**options)
    given = sequenced.hard_calls(READS)
    assert "Calls with under 10 reads are written as given" in told
    assert np.array_equal(out["GT"][given >= 0], given[given >= 0])
    assert np.isnan(out["GP"][READS.sum(axis=2) == 1]).all()
    real = (out["GT"] != CALVES.counts)[given < 0].mean()
    assert 1 / 1.5 < np.average(table["expected_error"], weights=table["imputed"]) / real < 1.5


@pytest.mark.parametrize("fields", ["GT:PL", "GT:GL", "AD", "PL"])
@pytest.mark.needs("time")
def test_likelihoods_or_reads_alone_do_as_well_as_calls_with_reads(fields, run):
    error = np.mean(run()[1]["GT"] != CALVES.counts)
    assert np.mean(run(fields=fields)[1]["GT"] != CALVES.counts) == pytest.approx(error, rel=0.15)


def test_markers_that_count_the_other_allele_or_that_the_targets_lack_are_put_right(run):
    is_swapped, kept = np.arange(800)[:, None] % 3 == 0, np.arange(800) % 5 > 0
    alleles = np.where(is_swapped, CALVES.variant_allele[:, ::-1], CALVES.variant_allele)
    reads = np.where(is_swapped[..., None], READS[..., ::-1], READS)
    _, out, _ = run(reads[kept], replace(CALVES, variant_allele=alleles).isel(variants=kept), with_panel=True)
    assert np.mean(out["GT"][:, :60] != CALVES.counts) < 0.04
    assert np.array_equal(out["GT"][:, 60:], PANEL.counts)


def test_windows_and_a_pedigree(run, tmp_path, monkeypatch):
    error = np.mean(run()[1]["GT"] != CALVES.counts)
    told, out, _ = run(pedigree=bred.write_pedigree(tmp_path / "ped.csv", HERD))
    assert "60 samples with both parents typed" in told
    assert np.mean(out["GT"] != CALVES.counts) < 0.8 * error
    cut_small(monkeypatch, 100, near=10, far=2)
    assert 0 < abs(np.mean(run()[1]["GT"] != CALVES.counts) / error - 1) < 0.3


def test_wrong_parents_of_a_shallow_sample_are_found(run, tmp_path):
    parents = HERD.parents.copy()
    parents[125, 0] = parents[165, 0]
    reads = sequenced.draw_reads(np.random.default_rng(0), CALVES.counts, 1)
    told, *_ = run(reads, pedigree=bred.write_pedigree(tmp_path / "ped.csv", replace(HERD, parents=parents)))
    assert "2 parents ruled out by the calls" in told
    assert "as sire of 'a125'" in told


@pytest.mark.parametrize(("n", "depth"), [(3, 0.5), (8, 1), (60, 0.1)])
def test_few_reads_never_speak_against_the_names_of_alleles(n, depth, run):
    targets = CALVES.isel(samples=slice(n))
    reads = sequenced.draw_reads(np.random.default_rng(0), targets.counts, depth)
    _, out, _ = run(reads, targets)
    assert np.array_equal(out["AD"], reads)
    assert out["GT"].min() == 0


def test_a_sequenced_panel_is_imputed_with_the_targets(run, connect, tmp_path):
    alone = np.mean(run(panel=None)[1]["GT"] != CALVES.counts)
    panel = sequenced.write_reads(
        tmp_path / "p.vcf", PANEL, sequenced.draw_reads(np.random.default_rng(1), PANEL.counts, 3)
    )
    request = Request(Source(path=tmp_path / "t.vcf"), tmp_path / "both.vcf", with_panel=True)
    impute(request, connect, panel=Source(path=panel))
    calls = read_back(tmp_path / "both.vcf")["GT"]
    assert np.mean(calls[:, :60] != CALVES.counts) < 0.5 * alone
    assert np.mean(calls[:, 60:] != PANEL.counts) < 0.05


@pytest.mark.parametrize(("fields", "cell"), [("GT:DP:AD", "0/0:1:0"), ("GT", "0/0")])
def test_a_call_at_a_site_with_no_alt_is_no_fact(fields, cell, run, connect, tmp_path):
    run()
    lines = (tmp_path / "t.vcf").read_text().splitlines()
    marker, first = np.abs(CALVES.frequency - 0.5).argmin(), len(lines) - 800
    site = lines[first + marker].split("\t")[:4]
    lines[first + marker] = "\t".join([*site, ".", ".", ".", ".", fields, cell, *["./."] * 59])
    (tmp_path / "t.vcf").write_text("\n".join(lines) + "\n")
    impute(Request(Source(path=tmp_path / "t.vcf"), tmp_path / "o.vcf"), connect, panel=Source(path=tmp_path / "p.vcf"))
    shallow = (READS[:, 0].sum(axis=1) > 0) & (READS[:, 0].sum(axis=1) < 10)
    assert sample_table(tmp_path / "o.vcf")["weighed"].iloc[0] == np.delete(shallow, marker).sum() + 1


def test_unsure_calls_are_left_missing_if_asked(run):
    _, out, _ = run(min_probability=0.95)
    assert out["GP"][out["GT"] >= 0].max(axis=1).min() >= 0.94
    assert ((out["GT"] < 0) & (READS.sum(axis=2) > 0)).any()


def test_a_shallow_f2_with_its_parents_named_and_a_blank_well(run, tmp_path):
    plants = bred.crosses(2, "F2", families=1, size=60, markers=400, chromosomes=2)
    typed = np.append(plants.parents[20], np.flatnonzero(plants.last))
    targets = bred.genotypes(plants, errors=0).isel(samples=typed)
    reads = sequenced.draw_reads(np.random.default_rng(0), targets.counts, np.array([15, 15, *[0.6] * 59, 0.005]))
    sire, dam, *young = targets.sample_id.tolist()
    (tmp_path / "ped.csv").write_text("".join(f"{name},{sire},{dam}\n" for name in young))
    told, out, table = run(reads, targets, None, pedigree=tmp_path / "ped.csv")
    assert "to descend from the parents by selfing" in told
    assert "ruled out" not in told
    assert np.mean((out["GT"] != targets.counts)[:, 2:-1]) < 0.02
    assert table["note"].iloc[-1] == "next to no calls; left missing"


def test_import_gives_depths_and_blank_wells_and_takes_a_phased_file_for_facts(run, tmp_path):
    reads = READS.copy()
    reads[10:, 5] = 0
    summary = import_truth(Source(path=sequenced.write_reads(tmp_path / "r.vcf", CALVES, reads)), tmp_path / "r.zarr")
    assert f"Depth: {np.delete(reads, 5, axis=1).sum(axis=2).mean():.3g} reads a call" in " ".join(summary.notes)
    assert "1 sample with next to no reads, as in a blank well: 'a125'." in summary.warnings
    run()
    assert import_truth(Source(path=tmp_path / "out.vcf"), tmp_path / "out.zarr").truth.shallow_reads is None


@pytest.mark.needs("time")
def test_init_thins_the_reads_and_apply_takes_the_winner(tmp_path, connect):
    plants = bred.crosses(2, "F5", families=1, size=80, markers=800)
    lines = bred.genotypes(plants, errors=0).isel(samples=plants.last)
    reads = sequenced.draw_reads(np.random.default_rng(0), lines.counts, 2 * DEPTH)
    targets = sequenced.write_reads(tmp_path / "lines.vcf", lines, reads)
    done = imputesweep("init", "lines.vcf", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    head, _, _ = (tmp_path / "lines.toml").read_text().partition("[[settings]]")
    assert 'mask = "reads"' in head
    settings = '[[settings]]\nalgorithm = "hmm"\nreads = [true, false]\n'
    (tmp_path / "lines.toml").write_text(
        head.replace("replicates = 30", "replicates = 3").replace("race = true", "") + settings
    )
    run_here(plan_of(tmp_path / "lines.toml"))
    with heard() as told:
        apply(read_campaign(tmp_path / "lines.toml"), Request(Source(path=targets), tmp_path / "out.vcf"), connect)
    assert any(line.startswith("Applying 'hmm',") for line in told)
    calls = read_back(tmp_path / "out.vcf")["GT"]
    assert np.mean((calls != lines.counts)[calls >= 0]) < 0.015
