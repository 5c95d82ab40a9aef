import shutil
import subprocess

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

import genotype_files as files
from genotype_files import herd, save, stored, told
from imputesweep.orchestrator.cli.importing import import_genotypes
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats.source import Source
from imputesweep.storage.genotypes import UNPLACED
from imputesweep.storage.truths.importing import fingerprint, import_truth
from imputesweep.storage.truths.truth import open_truth, read_array

HERD = herd()


@pytest.fixture
def load(tmp_path):
    return lambda source: import_truth(source, tmp_path / "t.zarr")


def test_every_format_gives_the_same_sorted_truth(tmp_path, load):
    truths = [load(save(tmp_path, write(HERD))).truth for write in files.FORMATS]
    assert len({truth.digest for truth in truths}) == 1
    in_order = sorted(HERD.markers, key=lambda marker: marker[1:])
    assert list(stored(truths[-1])) == [name for name, _, _ in in_order]
    assert read_array(truths[-1], "variant_cm").tolist() == [bp / 1e6 for _, _, bp in in_order]


def test_a_truth_store_imports_as_itself(tmp_path, load):
    extras = {
        "genetic_map": ("cm.txt", "1 . 0 1\n1 . 9 5000000\n2 . 0 1\n2 . 3 5000000\n"),
        "sample_info": ("s.csv", "id,breed\nelm,Angler\n"),
    }
    first = load(save(tmp_path, files.vcf(HERD, ("0|0", "1|0", "1|1", ".")) | extras)).truth
    second = import_truth(Source(path=first.path), tmp_path / "again.zarr").truth
    assert second.digest == first.digest
    assert open_truth(second.path).sample_breed.values.tolist() == ["", "", "", "", "Angler"]


def test_markers_with_no_position_come_last(tmp_path, load):
    odd = herd(markers=3)
    odd.markers = [("k1", "1", -9), ("k2", "0", 50), ("k3", "Z", 70)]
    summary = load(save(tmp_path, files.bed(odd)))
    assert summary.truth.chromosomes == {"Z": slice(0, 1), UNPLACED: slice(1, 3)}
    assert read_array(summary.truth, "variant_position").tolist() == [70, 0, 0]
    assert "Kept 2 markers with no position" in told(summary)


def test_fingerprint_follows_content_and_options(tmp_path, load):
    source = save(tmp_path, files.bed(HERD))
    before = fingerprint(source)
    assert load(source).truth.origin == before
    for ending in ("bed", "bim", "fam"):
        shutil.copy(tmp_path / f"g.{ending}", tmp_path / f"moved.{ending}")
    assert fingerprint(Source(path=tmp_path / "moved.bed")) == before
    assert fingerprint(Source(path=source.path, missing="5")) != before
    (tmp_path / "g.fam").write_text("changed")
    assert fingerprint(source) != before
    with pytest.raises(InputError, match=r"absent\.csv"):
        fingerprint(Source(path=source.path, sample_info=tmp_path / "absent.csv"))


def test_warnings_of_duplicates_and_filled_calls(tmp_path, load):
    lines = herd([f"line{number}" for number in range(30)], markers=400)
    lines.counts[lines.counts == 1] = 0
    assert load(save(tmp_path, files.bed(lines))).warnings == ()
    lines.counts[lines.counts == -1] = 1
    lines.counts[:, 8] = lines.counts[:, 9] = lines.counts[:, 7]
    lines.counts[0, 9] = (lines.counts[0, 7] + 1) % 3
    same, nearly, filled = load(save(tmp_path, files.bed(lines))).warnings
    assert "the same calls as an earlier one ('line8' = 'line7')" in same
    assert "nearly the same calls as another ('line9' = 'line7'; up to 0.25% differ): taken for repeats" in nearly
    assert "filled in as heterozygotes" in filled


def test_the_command_replaces_a_store_only_with_force(tmp_path):
    app = typer.Typer()
    app.command()(import_genotypes)
    source = save(tmp_path, files.numeric(HERD, ("-1", "0", "1", "5")))
    command = [str(source.path), "--map", str(source.map), "--out", str(tmp_path / "t.zarr"), "--missing", "5"]
    assert "Read 5 samples x 6 markers" in CliRunner().invoke(app, [*command, "--coding", "-1/0/1"]).stdout
    assert "--force" in str(CliRunner().invoke(app, command).exception)
    assert "--coding 012" in str(CliRunner().invoke(app, [*command, "--coding", "012"]).exception)
    assert CliRunner().invoke(app, [*command, "--force"]).exit_code == 0


def run(*command):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout


def letters(truth):
    """Each marker's calls as sorted letters, which do not depend on the allele that is counted."""
    store = open_truth(truth.path).load()
    markers = zip(
        store.variant_id.values, store.variant_allele.values.tolist(), store.call_genotype.values, strict=True
    )
    return {name: np.sort(np.array([*alleles, "."])[calls]).tobytes() for name, alleles, calls in markers}


@pytest.mark.needs("bcftools")
def test_bcf_and_bgzip_read_as_text_does_unless_cut_between_blocks(tmp_path, load):
    source = save(tmp_path, files.vcf(HERD, ("0|0", "1|0", "1/1", "./1")))
    digest = load(source).truth.digest
    for kind, path in (("b", tmp_path / "g.bcf"), ("z", tmp_path / "g.vcf.gz")):
        run("bcftools", "view", "-O", kind, "-o", path, source.path)
        assert load(Source(path=path)).truth.digest == digest
        path.write_bytes(path.read_bytes()[:-28])
        with pytest.raises(InputError, match="cut short"):
            load(Source(path=path))


@pytest.mark.needs("bcftools")
def test_calls_agree_with_bcftools(data, load):
    path = data / "awkward/maize_chr9_10thin40000.recode.vcf.gz"
    rows = map(str.split, run("bcftools", "query", "-f", r"%ID[ %GT]\n", path).splitlines())
    theirs = {name: "".join("." if "." in call else str(call.count("1")) for call in calls) for name, *calls in rows}
    assert stored(load(Source(path=path)).truth) == theirs


@pytest.mark.needs("plink1.9")
def test_calls_agree_with_plink_in_each_of_its_formats(data, tmp_path, load):
    for ending in ("ped", "map"):
        (tmp_path / f"in.{ending}").write_text(
            run("gzip", "-dc", data / f"sheep_2breeds/Kijas2016_Sheep_subset.{ending}.gz")
        )
    plink = ["plink1.9", "--sheep", "--memory", 256, "--threads", 1, "--file", tmp_path / "in", "--out", tmp_path / "p"]
    ours = letters(load(Source(path=tmp_path / "in.ped")).truth)
    for name, flags in {"bed": "--make-bed", "vcf": "--recode vcf-iid", "traw": "--recode A-transpose"}.items():
        run(*plink, *flags.split())
        assert letters(load(Source(path=tmp_path / f"p.{name}")).truth) == ours
    run(*plink, "--recode", "A")
    raw = stored(load(Source(path=tmp_path / "p.raw", map=tmp_path / "in.map")).truth)
    assert raw == stored(load(Source(path=tmp_path / "p.bed")).truth)


@pytest.mark.parametrize(
    ("name", "samples", "markers", "says"),
    [
        ("maize_dh/ex_maze_invented_pos.vcf.gz", 313, 10_000, "on 1 chromosome"),
        ("maize_gapit/mdp_genotype_test.hmp.txt.gz", 281, 3_092, "Set aside 1 multiallelic marker"),
        ("maize_gapit/mdp_numeric.txt.gz", 281, 3_093, "filled in as heterozygotes"),
        ("maize_drops/drops_50k.vcf.gz", 246, 41_722, "filled in already"),
        ("mice_hs/mouse_hs1940.bed", 1_940, 12_226, "1,926 markers with no position"),
        ("cattle_4breeds/cattle.vcf.gz", 568, 800, "(phased)"),
        ("sheep_2breeds/Kijas2016_Sheep_subset.ped.gz", 100, 4_841, "on 2 chromosomes"),
        ("rice_44k/rice44k_imputed.vcf.gz", 413, 36_901, "1 shared position"),
        ("barley_dh_steptoe_morex/steptoe_morex.vcf.gz", 150, 223, "3.99% of calls are missing"),
        ("human_1000g_chr20/reference.vcf.gz", 300, 24_990, "shared positions"),
        ("human_1000g_chr20/unphased.vcf.gz", 203, 24_990, "shared positions"),
        ("human_hapmap_x/hapmap_chrX.vcf.gz", 279, 365, "'NA18862' = 'NA18862.dup'"),
        ("haploview/sample.ped", 120, 20, "names no chromosome"),
        ("haploview/sample.hmp", 90, 31, "HapMap"),
        ("awkward/maize_chr9_10thin40000.recode.vcf.gz", 189, 493, "94 half-missing calls"),
        ("awkward/mdp_numeric_rownames.txt.gz", 281, 3_093, "Samples are in rows"),
        ("awkward/finalreport_excerpt.txt", 3, 6, "its header counts 53218"),
        ("awkward/testset_SNPs_2Row.csv.gz", 250, 255, "no marker has a position"),
        ("awkward/agriplex_dat.csv.gz", 25, 2_421, "on 10 chromosomes"),
    ],
)
def test_real_files(data, load, name, samples, markers, says):
    summary = load(Source(path=data / name))
    assert (len(summary.truth.samples), len(read_array(summary.truth, "variant_id"))) == (samples, markers)
    assert says in told(summary)
