"""Deliveries from chromosomes that are cut into windows."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from small_windows import cut_small, switches

import sexed
from campaigns import genotypes_of
from held_out import blanked, every, write
from imputesweep.orchestrator.applying.request import Request
from imputesweep.orchestrator.applying.without_campaign import impute
from imputesweep.orchestrator.clusters.cluster import local_cluster
from imputesweep.storage.dimensions import join
from imputesweep.storage.formats.source import Source
from imputesweep.storage.genotypes import ABSENT, allele_counts, allele_table, text
from outputs import read_back

HERD = genotypes_of(sexed.outbred(np.random.default_rng(0), 200, 1500, jumps=0.002))
PANEL, NEW = HERD.isel(samples=slice(120)), HERD.isel(samples=slice(120, None))
CORE = 250


def unphased(genotypes):
    no_phase = np.zeros_like(genotypes.call_genotype_phased)
    return replace(genotypes, call_genotype=np.sort(genotypes.call_genotype, axis=2), call_genotype_phased=no_phase)


ON_CHIP = unphased(NEW.isel(variants=every(NEW, 5)))
CASES = {
    "a phased panel": (ON_CHIP, PANEL, NEW),
    "a panel to phase": (ON_CHIP, unphased(PANEL), NEW),
    "gaps": (unphased(blanked(HERD, np.random.default_rng(1).random((1500, 200)) < 0.05)), None, HERD),
    "three chips": (unphased(blanked(HERD, ~every(HERD, np.repeat([1, 2, 6], [100, 50, 50])))), None, HERD),
}


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(1) as connected:
        yield connected


def deliver(cluster, folder, targets, panel=None, setting=None, out="out.vcf.gz", **options):
    request = Request(Source(path=write(folder / "targets.vcf", targets)), folder / out, force=True, **options)
    panel = panel and Source(path=write(folder / "panel.vcf", panel))
    impute(request, lambda: nullcontext(cluster), panel=panel, setting=setting)
    return read_back(folder / out)[0], pd.read_csv(folder / "out.samples.csv")


@pytest.mark.parametrize(
    ("case", "setting"),
    [*((case, "hmm") for case in CASES), pytest.param("a phased panel", "beagle", marks=pytest.mark.needs("beagle"))],
)
@pytest.mark.needs("time")
def test_seams_leave_no_trace_in_the_errors_or_the_phase(case, setting, cluster, tmp_path, monkeypatch):
    targets, panel, truth = CASES[case]
    whole, whole_table = deliver(cluster, tmp_path, targets, panel, setting, fill_all=True)
    cut_small(monkeypatch, CORE)
    found, table = deliver(cluster, tmp_path, targets, panel, setting, fill_all=True)

    assert found.variant_id.tolist() == truth.variant_id.tolist()
    assert table[["sample", "imputed", "missing"]].equals(whole_table[["sample", "imputed", "missing"]])
    wrong, wrong_in_whole = ((one.counts != truth.counts).sum() for one in (found, whole))
    assert wrong < 1.15 * wrong_in_whole
    assert (table["expected_error"] * table["imputed"]).sum() == pytest.approx(wrong, rel=0.4)
    # Without carrying the phase over, every second sample would switch just after each of the five seams.
    after_seam = (np.arange(1500) >= CORE) & (np.arange(1500) % CORE < 15)
    at_seams, in_whole = (switches(one.call_genotype, truth.call_genotype)[after_seam].sum() for one in (found, whole))
    assert at_seams < in_whole + 0.05 * 5 * truth.n_samples


@pytest.mark.needs("time")
def test_the_output_does_not_depend_on_the_workers(cluster, tmp_path, monkeypatch):
    cut_small(monkeypatch, CORE)
    deliver(cluster, tmp_path, ON_CHIP, PANEL)
    by_one = (tmp_path / "out.vcf.gz").read_bytes()
    with local_cluster(2) as two:
        deliver(two, tmp_path, ON_CHIP, PANEL)
    assert (tmp_path / "out.vcf.gz").read_bytes() == by_one


def test_given_phase_and_records_that_are_not_imputed_keep_their_places(cluster, tmp_path, monkeypatch):
    strays = NEW.isel(variants=np.array([0, CORE - 1, CORE, 1499]))
    strays = replace(
        strays,
        variant_id=text(["first", "before", "after", "last"]),
        variant_position=strays.variant_position + np.array([-1, 1, 1, 1]),
        variant_allele=allele_table([("A", "C", "G")] * 4),
    )
    on_chip = NEW.isel(variants=every(NEW, 5))
    targets = join([on_chip, strays], "variants")
    targets = targets.isel(variants=np.argsort(targets.variant_position))
    cut_small(monkeypatch, CORE)
    found, _ = deliver(cluster, tmp_path, targets, PANEL, with_panel=True)
    assert found.n_variants == 1504 and (np.diff(found.variant_position) > 0).all()
    given = found.isel(variants=np.isin(found.variant_id, targets.variant_id), samples=slice(80))
    np.testing.assert_array_equal(given.call_genotype, targets.call_genotype)
    of_panel = found.isel(variants=np.isin(found.variant_id, PANEL.variant_id), samples=slice(80, None))
    np.testing.assert_array_equal(of_panel.call_genotype, PANEL.call_genotype)


@pytest.mark.parametrize("out", ["out.bcf", "out.bed", "out.pgen", "out.vcz"])
@pytest.mark.needs("time")
def test_other_formats_join_the_windows(out, cluster, tmp_path, monkeypatch):
    cut_small(monkeypatch, CORE)
    expected, _ = deliver(cluster, tmp_path, ON_CHIP, PANEL)
    found, _ = deliver(cluster, tmp_path, ON_CHIP, PANEL, out=out)
    np.testing.assert_array_equal(found.counts, expected.counts)


def test_males_stay_haploid_in_a_window_that_has_no_marker_of_their_chip(cluster, tmp_path, monkeypatch):
    genotype, is_male = HERD.call_genotype.copy(), np.arange(200) % 2 == 0
    genotype[:, is_male, 1] = ABSENT
    herd = genotypes_of(genotype, "X")
    rows = np.arange(1500)
    on_chip = herd.isel(variants=(rows % 5 == 0) & (rows // CORE != 2), samples=slice(120, None))
    cut_small(monkeypatch, CORE)
    found, _ = deliver(cluster, tmp_path, on_chip, herd.isel(samples=slice(120)), fill_all=True)
    assert ((found.call_genotype[..., 1] == ABSENT) == is_male[120:]).all()
    assert (found.counts != allele_counts(genotype[:, 120:]))[rows // CORE != 2].mean() < 0.05


@pytest.mark.parametrize("with_panel", [False, True])
def test_the_targets_fields_stay_with_their_calls(with_panel, cluster, tmp_path, monkeypatch):
    lines = write(tmp_path / "plain.vcf", ON_CHIP).read_text().splitlines()
    for number, line in enumerate(lines):
        if not line.startswith("#"):
            _, position, *_ = cells = line.split("\t")
            lines[number] = "\t".join([*cells[:8], "GT:XX", *(f"{c}:{position}.{i}" for i, c in enumerate(cells[9:]))])
    (tmp_path / "t.vcf").write_text("\n".join(lines) + "\n")
    cut_small(monkeypatch, CORE)
    request = Request(Source(path=tmp_path / "t.vcf"), tmp_path / "out.vcf", with_panel=with_panel)
    impute(request, lambda: nullcontext(cluster), panel=Source(path=write(tmp_path / "panel.vcf", PANEL)))

    records = [line.split("\t") for line in (tmp_path / "out.vcf").read_text().splitlines() if line[0] != "#"]
    assert [record[8] for record in records] == ["GT:DS:XX", *["GT:DS"] * 4] * 300
    for record in records[::5]:
        expected = [*(f"{record[1]}.{i}" for i in range(80)), *["."] * 120 * with_panel]
        assert [cell.split(":")[2] for cell in record[9:]] == expected


def test_a_chip_may_be_dense_on_one_chromosome_and_lifted_on_the_next(cluster, tmp_path):
    first, second = np.split(HERD.call_genotype[:600], [200])
    herd = join([genotypes_of(first, "1"), genotypes_of(second, "2")], "variants")
    is_lacking = (np.arange(600)[:, None] >= 200) & ~every(herd, np.repeat([1, 4], [120, 80]))
    found, table = deliver(cluster, tmp_path, unphased(blanked(herd, is_lacking)), fill_all=True)
    assert table["imputed"].tolist() == [0] * 120 + [300] * 80
    assert (found.counts != herd.counts)[is_lacking].mean() < 0.05
