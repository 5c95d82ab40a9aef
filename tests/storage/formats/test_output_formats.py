"""Every output format, read back by our own readers and by the program that it is meant for."""

import csv
from dataclasses import replace
from pathlib import Path

import cyvcf2
import numpy as np
import pgenlib
import pytest
import xarray as xr

from campaigns import genotypes_of
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats import source
from imputesweep.storage.formats.writers import by_sample, vcf_zarr
from imputesweep.storage.formats.writers.table import output_format, output_stem
from imputesweep.storage.genotypes import ABSENT, MISSING, allele_table, text
from outputs import header_of, imputed, read_back, run, write
from support import BEAGLE_JAR, heard

FAMILIES = ["f1"] * 10 + [""]
WHOLE = imputed()
BIALLELIC = WHOLE.isel(variants=~WHOLE.multiallelic)
DIPLOID_DOSAGE = BIALLELIC.call_DS * (1 + (BIALLELIC.call_genotype[..., 1] == ABSENT))


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(source, "BLOCK_CALLS", 7 * WHOLE.n_samples)
    monkeypatch.setattr(by_sample, "MOST_BYTES", 3 * WHOLE.n_variants)
    monkeypatch.setattr(vcf_zarr, "_MOST_CALLS", 20 * WHOLE.n_samples)


def sites(genotypes):
    chromosomes = np.where(genotypes.placed, genotypes.variant_chromosome, "")
    return list(zip(genotypes.variant_id, chromosomes, genotypes.variant_position.tolist(), strict=True))


def assert_same_sites(found, expected):
    assert found.sample_id.tolist() == expected.sample_id.tolist()
    assert sites(found) == sites(expected)


def assert_same_pedigree(found, columns):
    assert found.sex.tolist() == WHOLE.sex.tolist()
    assert found.parent_id.tolist() == WHOLE.parent_id.tolist()
    assert [name.strip("0") for name in columns["family"]] == FAMILIES


def heterozygous(genotypes):
    calls = genotypes.as_diploid().call_genotype
    return calls[..., 0] != calls[..., 1]


def assert_same_diploid_calls(found, expected):
    assert (found.as_diploid().call_genotype == expected.as_diploid().call_genotype).all()
    assert (found.call_genotype_phased == expected.call_genotype_phased)[heterozygous(expected)].all()


@pytest.mark.parametrize("name", ["o.vcf.gz", "o.vcf", "o.bcf", "o.vcz"])
def test_vcf_and_its_like_give_back_all_that_was_written(tmp_path, name, capfd):
    with heard() as said:
        found, columns = read_back(write(tmp_path / name, WHOLE, families=FAMILIES))
    assert capfd.readouterr().err == ""
    assert [line[:40] for line in said] == ["warning: o.bcf is whole but has no index"] * (name == "o.bcf")
    assert_same_sites(found, WHOLE)
    assert_same_pedigree(found, columns)
    assert found.alleles == WHOLE.alleles
    assert found.variant_filters.tolist() == WHOLE.variant_filters.tolist()
    assert (found.call_genotype == WHOLE.call_genotype).all()
    assert (found.call_genotype_phased == WHOLE.call_genotype_phased)[WHOLE.call_genotype[..., 1] >= 0].all()


@pytest.mark.needs("bcftools")
def test_bcftools_reads_the_same_from_each_kind_of_vcf_and_through_its_index(tmp_path):
    one_unplaced = WHOLE.isel(variants=slice(-1))
    plain = write(tmp_path / "o.vcf", one_unplaced, families=FAMILIES)
    records = [line for line in plain.read_text().splitlines(keepends=True) if not line.startswith("#")]
    for name in ("o.vcf.gz", "o.bcf"):
        out = write(tmp_path / name, one_unplaced, families=FAMILIES)
        done = run("bcftools", "view", "-H", out)
        assert (done.stdout, done.stderr) == ("".join(records), "")
        assert run("bcftools", "view", "-H", "-r", "2:200000", out).stdout.split("\t")[2] == "m2_1"
    assert [" ".join(line.split("\t")[3:5]) for line in records[:17]] == [
        *["A G", "G <ALLELE:G>", "N G", "N <ALLELE:I>", "N <ALLELE:2>", "N <ALLELE:1>", "A <ALLELE:B>"],
        *["N <ALLELE:->", "A G", "AT A", "C <*>", "A <DEL>", "N <*>", "A <ALLELE:a>"],
        *["N <ALLELE:_C3_A9_3B_3D_2C_2541>", "A C,T", "T ."],
    ]


@pytest.mark.needs("beagle")
@pytest.mark.parametrize("on_x", [False, True])  # Beagle takes a sample's ploidy from the file's first record
def test_beagle_reads_any_alleles_and_keeps_the_calls(tmp_path, on_x):
    given = WHOLE.isel(variants=(WHOLE.variant_chromosome == "X") == on_x)
    out = write(tmp_path / "o.vcf.gz", given, families=FAMILIES)
    (tmp_path / "unplaced").write_text("unplaced:0\n")
    options = f"gt={out}", "out=b", "excludemarkers=unplaced", "nthreads=1", "burnin=1", "iterations=1"
    run("java", "-XX:TieredStopAtLevel=1", "-jar", BEAGLE_JAR, *options, cwd=tmp_path)
    found, expected = read_back(tmp_path / "b.vcf.gz")[0], given.isel(variants=given.placed)
    assert_same_sites(found, expected)
    called = (expected.call_genotype != MISSING).all(axis=2)
    assert (np.sort(found.call_genotype) == np.sort(expected.call_genotype))[called].all()


def plink2(folder, *arguments):
    return run("plink2", *arguments, "--allow-extra-chr", "--memory", 700, "--threads", 1, "--out", "p", cwd=folder)


def exported(folder, *arguments):
    """Have plink2 write what it reads as a VCF."""
    plink2(folder, *arguments, "--export", "vcf", "id-paste=iid")
    return read_back(folder / "p.vcf")[0]


@pytest.mark.needs("plink2")
@pytest.mark.parametrize("given", [("--vcf", "o.vcf.gz"), ("--bcf", "o.bcf"), ("--pfile", "o.pgen")], ids=str)
def test_plink2_reads_the_calls_and_their_phase(tmp_path, given):
    option, name = given
    write(tmp_path / name, WHOLE, families=FAMILIES)
    arguments = [option, "o"] if option == "--pfile" else [option, name, "--vcf-half-call", "missing"]
    found = exported(tmp_path, *arguments)
    assert_same_sites(found, WHOLE)
    assert_same_diploid_calls(found, WHOLE)


@pytest.mark.needs("plink2")
def test_plink2_finds_the_vcfs_dosages_and_info_in_a_valid_pgen(tmp_path):
    write(tmp_path / "o.pgen", WHOLE)
    plink2(tmp_path, "--pfile", "o", "--validate")
    plink2(tmp_path, "--pfile", "o", "--max-alleles", 2, "--export", "A-transpose")
    rows = [line.split("\t")[6:] for line in (tmp_path / "p.traw").read_text().splitlines()[1:]]
    of_ref = np.array([[cell.replace("NA", "nan") for cell in row] for row in rows], float)
    expected = np.where(np.isnan(DIPLOID_DOSAGE) & (BIALLELIC.counts == 0), 0, DIPLOID_DOSAGE)
    np.testing.assert_allclose(2 - of_ref, expected, atol=1e-3)
    plink2(tmp_path, "--pfile", "o", "--extract-if-info", "ERR > 0.3", "--write-snplist")
    assert (tmp_path / "p.snplist").read_text().split() == WHOLE.variant_id[WHOLE.variant_info["IMP"]].tolist()


def test_pgen_gives_back_phase_pedigree_and_all_alleles(tmp_path):
    with heard() as said:
        found, columns = read_back(write(tmp_path / "o.pgen", WHOLE, families=FAMILIES))
    assert_same_sites(found, WHOLE)
    assert_same_diploid_calls(found, WHOLE)
    assert_same_pedigree(found, columns)
    assert found.variant_filters.tolist() == WHOLE.variant_filters.tolist()
    changed = {ours[0] for ours, theirs in zip(WHOLE.alleles, found.alleles, strict=True) if ours != theirs}
    assert changed == {"G", "x y", "C", ""}
    assert "stands in at 8 markers" in said[0]


def test_a_pgen_with_a_third_allele_and_no_phase_holds_its_calls(tmp_path):
    unphased = replace(WHOLE, call_genotype_phased=np.zeros_like(WHOLE.call_genotype_phased))
    found, _ = read_back(write(tmp_path / "o.pgen", unphased))
    assert (found.counts == read_back(write(tmp_path / "p.pgen", WHOLE))[0].counts).all()


def test_a_pgen_of_more_markers_than_one_index_holds_has_each_dosage_near_its_call(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_CALLS", 10**6)
    rng = np.random.default_rng(1)
    genotypes = genotypes_of(rng.integers(2, size=(2**16 + 2, 3, 2), dtype=np.int8))
    genotypes = replace(genotypes, variant_position=genotypes.variant_position // 1000)
    dosage = genotypes.counts.astype(np.float32)
    genotypes.call_genotype[[0, -1]] = [[0, 0], [1, 0], [MISSING, MISSING]]
    dosage[[0, -1]] = 0.8, 1.25, 1.5
    with heard() as said:
        out = write(tmp_path / "o.pgen", replace(genotypes, call_DS=dosage))
    assert said == ["PLINK's pgen allows no dosage further than 0.5 from its call, so 2 dosages moved there."]
    dosage[[0, -1], 0] = 0.5
    with pgenlib.PgenReader(bytes(out)) as pgen:
        found, calls = np.empty_like(dosage), np.empty((len(dosage), 6), np.int32)
        pgen.read_dosages_range(0, len(dosage), found)
        pgen.read_alleles_range(0, len(dosage), calls)
    assert (found == dosage).all()
    assert (calls.clip(-1).reshape(-1, 3, 2) == genotypes.call_genotype).all()


@pytest.mark.needs("plink1.9", "plink2")
def test_bed_is_read_alike_by_us_and_by_both_plinks(tmp_path):
    found, columns = read_back(write(tmp_path / "o.bed", WHOLE, families=FAMILIES))
    assert_same_pedigree(found, columns)
    assert found.alleles[:11] == [("A", "G"), ("G", "<ALLELE:G>"), *WHOLE.alleles[2:10], ("C", "<*>")]
    options = "--keep-allele-order", "--recode", "vcf-iid", "--memory", 100, "--output-chr", "M", "--out", "one"
    run("plink1.9", "--bfile", "o", *options, cwd=tmp_path)
    by_one = read_back(tmp_path / "one.vcf")[0]
    by_one = by_one.isel(variants=np.argsort(~by_one.placed, stable=True))  # it puts chromosome 0 first
    for genotypes in (found, by_one, exported(tmp_path, "--bfile", "o")):
        assert_same_sites(genotypes, BIALLELIC)
        assert (genotypes.counts == BIALLELIC.counts).all()


def test_a_bim_has_centimorgans_only_from_a_map(tmp_path):
    for factor, expected in [(1, "0"), (2.5, "0.25")]:
        write(tmp_path / "o.bed", replace(WHOLE, variant_cm=WHOLE.variant_cm * factor))
        assert (tmp_path / "o.bim").read_text().split()[:6] == ["1", "m1_0", expected, "100000", "G", "A"]


def test_what_a_format_cannot_hold_is_counted(tmp_path):
    calls = BIALLELIC.call_genotype
    half = np.count_nonzero((calls[..., 0] == MISSING) & (calls[..., 1] >= 0))
    haploid = np.count_nonzero((calls[..., 0] >= 0) & (calls[..., 1] == ABSENT))
    phased = np.count_nonzero(heterozygous(BIALLELIC) & BIALLELIC.call_genotype_phased)
    fractional = np.count_nonzero(DIPLOID_DOSAGE % 1 > 0)
    with heard() as said:
        write(tmp_path / "o.blupf90", WHOLE, header_lines=["##FORMAT=<ID=DP,Number=1,Type=Integer>"])
    assert said == [
        "warning: BLUPF90 cannot hold more than 2 alleles, so it lacks 2 markers: 'm1_15', 'm2_24'.",
        "BLUPF90 has no place for the INFO of imputation ('IMP', 'ERR', 'N'); the targets' FORMAT ('DP'); "
        "the samples' 'sex', 'father', 'mother'. A VCF or BCF keeps all.",
        "BLUPF90 needs numbers for chromosomes, so 1 name got one: 'X = 3'.",
        f"warning: BLUPF90 has {half} half-missing calls as missing.",
        f"BLUPF90 has {haploid} haploid calls as homozygous.",
        f"BLUPF90 has no place for the phase of {phased} heterozygous calls; "
        f"{fractional} dosages that the calls do not tell. A VCF or BCF keeps all.",
    ]


def test_blupf90_has_its_calls_in_a_fixed_column_and_numbers_for_chromosomes(tmp_path):
    named = replace(BIALLELIC, sample_id=text(["Bé", *BIALLELIC.sample_id[1:]]))
    out = write(tmp_path / "o.txt", named, "blupf90")
    found, _ = read_back(out, map=tmp_path / "o.map.txt")
    assert_same_sites(found, named)
    assert (found.counts == named.counts).all()
    assert {line.rindex(b" ") for line in out.read_bytes().splitlines()} == {3}
    heading, *rows = (line.split() for line in (tmp_path / "o.map.txt").read_text().splitlines())
    assert heading[:3] == ["SNP_ID", "CHR", "POS"]
    assert {(row[1], row[3]) for row in rows} == {("1", "1"), ("2", "2"), ("3", "X"), ("0", "0")}
    assert rows[3][4:] == ["D", "I"]


def test_hapmap_keeps_letters_and_names_the_alleles_that_have_none(tmp_path):
    out = write(tmp_path / "o.hmp.txt", WHOLE)
    found, _ = read_back(out)
    assert_same_sites(found, WHOLE)
    assert (found.call_genotype == np.sort(WHOLE.as_diploid().call_genotype)).all()
    rows = [line.split("\t") for line in out.read_text().splitlines()[1:18]]
    assert [f"{row[1]} {row[10]}" for row in rows[:5] + rows[7:10] + rows[15:]] == [
        *["A/G NA", "G/A G,G", "A/G .,G", "D/I NA", "A/C 1,2", "+/- NA", "A/G a,g", "+/- AT,A", "A/C/T NA", "T NA"]
    ]


def test_a_matrix_of_counts_is_imported_with_its_map(tmp_path):
    found, _ = read_back(write(tmp_path / "o.csv", WHOLE, "counts"), map=tmp_path / "o.map.csv")
    assert_same_sites(found, BIALLELIC)
    assert (found.counts == BIALLELIC.counts).all()


@pytest.mark.needs("Rscript")
def test_r_reads_the_dosages_and_their_map(tmp_path):
    samples = ["=1+1", 'a "b", c', "007", *WHOLE.sample_id[3:]]
    with heard() as said:
        write(tmp_path / "o.csv", replace(WHOLE, sample_id=text(samples)))
    assert any("would run 1 name as a formula" in line for line in said)
    script = """
        x <- as.matrix(read.csv("o.csv", row.names = 1, check.names = FALSE, colClasses = c(sample = "character")))
        map <- read.csv("o.map.csv")
        stopifnot(is.numeric(x), identical(colnames(x), map$marker), is.logical(map$IMP), is.integer(map$N))
        writeLines(c(rownames(x), map$ERR[1:2], map$bp[1], map$alt[1], x))
    """
    lines = run("Rscript", "--default-packages=utils", "-e", script, cwd=tmp_path).stdout.splitlines()
    assert lines[:15] == ["'=1+1", *samples[1:], "NA", "0.333", "100000", "G"]
    expected = np.where(np.isnan(DIPLOID_DOSAGE) & (BIALLELIC.counts == 0), 0, DIPLOID_DOSAGE)
    np.testing.assert_allclose([float(cell.replace("NA", "nan")) for cell in lines[15:]], expected.ravel(), atol=1e-6)


def test_xarray_finds_the_vcfs_dosages_and_info_in_the_zarr_store(tmp_path):
    lines = ["##contig=<ID=chr2,length=5000000>", '##FILTER=<ID=seen,Description="Typed">']
    store = xr.open_zarr(write(tmp_path / "o.vcz", WHOLE, header_lines=lines), chunks=None)
    for row, record in enumerate(cyvcf2.VCF(str(write(tmp_path / "o.vcf", WHOLE)))):
        dosages = record.format("DS")[:, 0] if "DS" in record.FORMAT else np.nan
        np.testing.assert_array_equal(store["call_DS"].values[row], dosages)
        np.testing.assert_array_equal(store["variant_ERR"].values[row], np.float32(record.INFO.get("ERR", np.nan)))
    assert store["contig_length"].values.tolist() == [-1, 5000000, -1, -1]
    assert store["filter_description"].values.tolist() == ["All filters passed", "Typed"]


def test_names_are_made_fit_and_unique_and_the_user_is_told(tmp_path):
    genotypes = genotypes_of(np.zeros((4, 2, 2), np.int8), "LG 1", variant_id=text(["a", "a", "a_2", ""]))
    genotypes = replace(genotypes, sample_id=text(["B73 x Mo17", "#2"]))
    with heard() as said:
        found, _ = read_back(write(tmp_path / "o.hmp.txt", genotypes))
    assert found.variant_id.tolist() == ["a", "a_3", "a_2", "LG_1:400000"]
    assert (found.sample_id.tolist(), found.chromosome) == (["B73_x_Mo17", "_2"], "LG_1")
    assert [line.rpartition(": ")[2] for line in said] == ["'a_3', 'LG_1:400000'.", "'LG 1'.", "'B73 x Mo17', '#2'."]
    write(tmp_path / "o.csv", genotypes)
    with (tmp_path / "o.csv").open() as file:
        assert [row[0] for row in csv.reader(file)] == ["sample", "B73 x Mo17", "#2"]


@pytest.mark.parametrize(
    ("names", "change", "cause"),
    [
        ("bed pgen blupf90 hapmap", {"sample_id": text(["a b", "a_b"])}, "would both be 'a_b'"),
        ("bed pgen", {"sample_id": text(["0", "1"])}, "a sample named '0'"),
        ("bed pgen bcf", {"variant_position": np.array([2**31])}, "positions past 2,147,483,646"),
        ("bed blupf90 dosage counts", {"variant_allele": allele_table([("A", "C", "G")])}, "every marker has more"),
    ],
)
def test_what_cannot_be_written_is_refused_before_any_work(names, change, cause):
    genotypes = genotypes_of(np.zeros((1, 2, 2), np.int8), **change)
    header = header_of(genotypes)
    output_format(Path("o.vcf.gz")).check(header, genotypes.markers())
    for name in names.split():
        with pytest.raises(InputError, match=cause):
            output_format(Path("o"), name).check(header, genotypes.markers())


@pytest.mark.parametrize(
    ("out", "name", "files"),
    [
        ("h.1.vcf.gz", None, "h.1.vcf.gz h.1.vcf.gz.csi"),
        ("h.1.BED", None, "h.1.bed h.1.bim h.1.fam"),
        ("h.1", "pgen", "h.1.pgen h.1.pvar h.1.psam"),
        ("h.1.hmp.txt", None, "h.1.hmp.txt"),
        ("h.1.txt", "BLUPF90", "h.1.txt h.1.map.txt"),
        ("h.1.counts.csv", None, "h.1.counts.csv h.1.map.csv"),
    ],
)
def test_the_name_or_the_option_chooses_the_files(out, name, files):
    assert [file.name for file in output_format(Path(out), name).files(Path(out))] == files.split()
    assert output_stem(Path("folder", out)) == Path("folder/h.1")


def test_a_name_and_an_option_that_choose_nothing_or_differ_are_refused():
    for out, name, cause in [("o.txt", None, "must end in"), ("o", "bde", "mean 'bed'"), ("o.vcf", "bcf", "named as")]:
        with pytest.raises(InputError, match=cause):
            output_format(Path(out), name)
