"""Sites that failed FILTER and calls with no reads, in each format that can record them; and PLINK 2's files."""

import subprocess

import numpy as np
import pytest
import zarr

import genotype_files as files
from genotype_files import expected, herd, read_back, save, stored
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats.reading import read_source
from imputesweep.storage.formats.source import Source
from imputesweep.storage.truths.importing import fingerprint, import_truth

HEADER = """\
##fileformat=VCFv4.2
##contig=<ID=1>
##FILTER=<ID=LowQual,Description="">
##FILTER=<ID=q10,Description="">
##FORMAT=<ID=GT,Number=1,Type=String,Description="">
"""
DEPTHS = "".join(f'##FORMAT=<ID={name},Number=.,Type=Integer,Description="">\n' for name in ("DP", "AD", "PL"))
FILTERS = ["PASS", ".", "LowQual", "LowQual;q10"]


@pytest.fixture
def load(tmp_path):
    return lambda path, **options: import_truth(Source(path=path, **options), tmp_path / "t.zarr")


def run(*command):
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


def vcf(path, *records, declared=DEPTHS):
    """Each record is "FILTER FORMAT call call"."""
    lines = ["#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT elm fir"]
    for number, record in enumerate(records, 1):
        lines.append(f"1 {number}000 k{number} A G . {record.replace(' ', ' . ', 1)}")
    path.write_text(HEADER + declared + "".join(line.replace(" ", "\t") + "\n" for line in lines))
    return path


def filtered_vcf(folder):
    return vcf(folder / "g.vcf", *(f"{text} GT 0|1 1|0" for text in FILTERS))


def filtered_bcf(folder):
    run("bcftools", "view", "-Ob", "-o", folder / "g.bcf", filtered_vcf(folder))
    return folder / "g.bcf"


def pgen_of(path):
    run("plink2", "--vcf", path, "--make-pgen", "--threads", 1, "--memory", 700, "--out", path.with_suffix(""))
    return path.with_suffix(".pgen")


def filtered_pgen(folder):
    return pgen_of(filtered_vcf(folder))


def store(path, genotype, **more):
    arrays = {
        "sample_id": ["elm", "fir"],
        "contig_id": ["1"],
        "variant_contig": [0] * len(genotype),
        "variant_position": [1000 * number for number in range(1, len(genotype) + 1)],
        "variant_id": [f"k{number}" for number in range(1, len(genotype) + 1)],
        "variant_allele": [["A", "G"]] * len(genotype),
        "call_genotype": genotype,
    }
    group = zarr.create_group(path, zarr_format=2, overwrite=True)
    for name, values in (arrays | more).items():
        group.create_array(name, data=np.array(values))
    return path


def filtered_zarr(folder):
    names = ["PASS", "LowQual", "q10"]
    marks = [[name in text for name in names] for text in FILTERS]
    return store(folder / "g.vcz", [[[0, 1], [1, 0]]] * 4, filter_id=names, variant_filter=marks)


@pytest.mark.parametrize(
    "write",
    [
        filtered_vcf,
        filtered_zarr,
        pytest.param(filtered_bcf, marks=pytest.mark.needs("bcftools")),
        pytest.param(filtered_pgen, marks=pytest.mark.needs("plink2")),
    ],
)
def test_failed_sites_are_set_aside_and_counted(tmp_path, load, write):
    path = write(tmp_path)
    summary = load(path)
    assert list(stored(summary.truth)) == ["k1", "k2"]
    assert "Set aside 2 sites that failed FILTER (1 LowQual, 1 LowQual;q10); --keep-filtered" in str(summary.notes)
    assert list(stored(load(path, keep_filtered=True).truth)) == ["k1", "k2", "k3", "k4"]


def test_a_file_in_which_every_site_failed(tmp_path, load):
    with pytest.raises(InputError, match=r"no biallelic site passed FILTER \(1 undeclared\); --keep-filtered"):
        load(vcf(tmp_path / "g.vcf", "undeclared GT 0/1 0/0"))


NO_READS = {
    "GT:DP 0/0:0": ".",
    "GT:DP 0|0:0": ".",
    "GT:DP 0:0": ".",
    "GT:AD 0/0:0,0": ".",
    "GT:PL 0/0:0,0,0": ".",
    "GT:DP:AD 0/0:.:0,0": ".",
    "GT:DP:AD:PL 0/0:3:0,0:0,0,0": ".",  # reads that tell nothing
    "GT:DP:AD:PL 0/0:5:0,0:0,15,200": "0",
    "GT:DP:AD 0/0:0:4,0": "0",
    "GT:DP 0/0:.": "0",
    "GT:DP 0/0": "0",
    "GT:AD 0/0:0": "0",  # VarScan's AD counts only ALT
    "GT:DP 0/1:0": "1",
}


@pytest.mark.parametrize("kind", ["vcf", "undeclared", pytest.param("bcf", marks=pytest.mark.needs("bcftools"))])
def test_what_counts_as_no_reads(tmp_path, load, kind):
    records = [f". {record} 1/1" for record in NO_READS]
    path = vcf(tmp_path / "g.vcf", *records, declared="" if kind == "undeclared" else DEPTHS)
    if kind == "bcf":
        run("bcftools", "view", "-Ob", "-o", tmp_path / "g.bcf", path)
        path = tmp_path / "g.bcf"
    summary = load(path)
    assert [calls[0] for calls in stored(summary.truth).values()] == list(NO_READS.values())
    assert "Read 7 calls of 0/0 with no reads as missing" in str(summary.notes)
    assert "kept 1 call with no reads" in str(summary.warnings)


def test_depths_of_0_beside_every_call_are_dummies(tmp_path, load):
    assert stored(load(vcf(tmp_path / "g.vcf", ". GT:DP 0/0:0 1/1:0")).truth) == {"k1": "02"}


def test_no_reads_in_a_store(tmp_path, load):
    genotype = [[[0, 0], [1, 1]]] * 3
    path = store(tmp_path / "g.vcz", genotype, call_DP=[[0, 4], [-1, 4], [6, 4]])
    before = fingerprint(Source(path=path))
    assert stored(load(path).truth) == {"k1": ".2", "k2": "02", "k3": "02"}
    assert stored(load(path, keep_no_reads=True).truth)["k1"] == "02"
    store(path, genotype, call_DP=[[0, 4], [0, 4], [6, 4]])
    assert fingerprint(Source(path=path)) != before


@pytest.mark.needs("plink2")
def test_pgen_keeps_phase_and_all_alleles(tmp_path, load):
    name, text = files.vcf(herd(markers=12), ("0|0", "1|0", "1|1", "./."))["path"]
    text = text.replace("1|0", "0/1", 1).replace("A\tG\t.\t.\t.\tGT\t0|0", "A\tG,T\t.\t.\t.\tGT\t2|0", 1)
    (tmp_path / name).write_text(text)
    run("bcftools", "sort", "-o", tmp_path / "s.vcf", tmp_path / name)
    path = pgen_of(tmp_path / "s.vcf")
    (theirs,), (ours,) = (read_source(Source(path=file)).blocks for file in (tmp_path / "s.vcf", path))
    assert (list(ours.variant_id), ours.alleles) == (list(theirs.variant_id), theirs.alleles)
    assert ours.call_genotype.tolist() == theirs.call_genotype.tolist()
    assert load(path).truth.digest == load(tmp_path / "s.vcf").truth.digest

    psam = path.with_suffix(".psam")
    psam.write_text(psam.read_text() + "fir\tNA\n")
    with pytest.raises(InputError, match=r"6 samples \(psam\).*do not belong together"):
        load(path)


@pytest.mark.needs("vcftools")
def test_012_as_vcftools_writes_it(tmp_path):
    original = herd(markers=12)
    run("vcftools", "--vcf", save(tmp_path, files.vcf(original)).path, "--012", "--out", tmp_path / "out")
    original.markers = [(f"{chromosome}:{bp}", chromosome, bp) for _, chromosome, bp in original.markers]
    assert read_back(Source(path=tmp_path / "out.012")) == expected(original)
