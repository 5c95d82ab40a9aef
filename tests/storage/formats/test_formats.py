"""Each reader: what is written is read back, and what is wrong is named."""

import gzip
import random
from contextlib import suppress

import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st

import genotype_files as files
from genotype_files import FORMATS, delimited, expected, herd, read_back, save
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats.reading import read_source
from imputesweep.storage.formats.source import Source
from imputesweep.storage.genotypes import ABSENT
from imputesweep.storage.truths.importing import import_truth

HERD = herd()
NAMES = st.sampled_from(["0042", "42", "NA", "3E5", "#7", "=1+1", "B73", "1"]) | st.text(
    "aé水Z019_.-+", min_size=5, max_size=9
)


def edited(written, old, new, role="path"):
    name, content = written[role]
    assert old in content
    return written | {role: (name, content.replace(old, new, 1))}


@pytest.mark.parametrize("write", FORMATS)
@given(
    samples=st.lists(NAMES, min_size=2, max_size=9, unique=True), markers=st.integers(1, 12), seed=st.integers(0, 99)
)
def test_round_trip(tmp_path_factory, write, samples, markers, seed):
    original = herd(samples, markers, seed)
    assert read_back(save(tmp_path_factory.mktemp("trip"), write(original))) == expected(original)


@pytest.mark.parametrize("write", FORMATS)
def test_gzipped_and_in_many_blocks(tmp_path, monkeypatch, write):
    monkeypatch.setattr("imputesweep.storage.formats.source.BLOCK_CALLS", 20)
    written = {
        role: (f"{name}.gz", gzip.compress(content if isinstance(content, bytes) else content.encode()))
        for role, (name, content) in write(HERD).items()
    }
    assert read_back(save(tmp_path, written)) == expected(HERD)


@pytest.mark.parametrize("write", FORMATS)
def test_a_file_cut_in_its_last_line_is_refused(tmp_path, write):
    name, content = (written := write(HERD))["path"]
    with pytest.raises(InputError, match=name):
        read_back(save(tmp_path, written | {"path": (name, content[:-8])}))


@pytest.mark.parametrize("write", FORMATS)
def test_damage_gives_whole_blocks_or_a_message(tmp_path, write):
    rng, written = random.Random(1), write(HERD)
    for _ in range(80):
        role = rng.choice(list(written))
        source = save(tmp_path, written | {role: (written[role][0], files.damaged(written[role][1], rng))})
        with suppress(InputError):
            reading = read_source(source)
            for block in reading.blocks:
                assert block.call_genotype.shape == (len(block.variant_id), len(reading.samples), 2)


@pytest.mark.parametrize(
    ("write", "old", "new", "message"),
    [
        (files.vcf, "GT\t0/0", "GT\t0/0\t0/0", "line 6.*has 6 sample columns and the header has 5"),
        (files.vcf, "GT\t0/0", "GT\t0/0/1/1", "line 6.*'alder'; polyploids"),
        (files.vcf, "GT\t0/0", "GT\t0/2", "line 6.*lists 2 alleles, but sample 'alder'"),
        (files.vcf, "GT\t0/0", "GT\t2800492", "line 6.*lists 2 alleles, but sample 'alder'"),
        (files.vcf, "GT\t0/0", "GT\t0/x", "line 6.*sample 'alder' has '0/x'"),
        (files.vcf, "\n1\t", "\n9\t5\t.\tA\tG\t.\t.\t.\tGT\tG\t.\t.\t.\t.\n1\t", "line 6.*sample 'alder' has 'G'"),
        (files.vcf, "GT\t0/0", "DP:GT\t0/0", "line 6.*no GT for sample 'alder'"),
        (files.vcf, "GT\t0/0", "DS\t0.1", "line 6.*no GT field"),
        (files.vcf, "\tk1", "e+05\tk1", "line 6.*not a whole number"),
        (files.vcf, "\n2\t", "\n\n2\t", "line 7.*empty line"),
        (files.vcf, "birch", "alder", "line 5.*more than one sample is named 'alder'"),
        (files.vcf, "##file", "\ufeff##file", "byte-order mark"),
        (files.hapmap, "\tAA\t", "\tAAGG\t", "line 2.*'k1'.*'alder'.*polyploids"),
        (files.hapmap, "\tAA\t", "\tZZ\t", "line 2.*'ZZ' is not a genotype"),
        (files.hapmap, "birch", "alder", "more than one sample is named 'alder'"),
        (files.ped, "\tA A", "", "line 1: has 16 columns.*6 markers"),
        (files.ped, "birch", "alder", "more than one sample is named 'alder'"),
        (files.numeric, "birch,2", "birch,1.37", "line 3.*'birch'.*'k1'.*fractional"),
        (files.numeric, "birch,2", "birch,4", "line 3.*polyploids.*--missing"),
        (files.numeric, "birch,2", "birch,two", "line 3.*'two' is not a genotype"),
        (files.numeric, "birch", "", "line 3: the sample has no name"),
        (files.numeric, "k3", "", "column 4 has no name"),
        (files.numeric, "birch", '"birch', "line 3: a quotation mark is not closed"),
        (files.finalreport, "k2\tbirch", "k1\tbirch", "line 13.*'birch'.*'k1'.*second call"),
        (files.finalreport, "k2\tbirch\tG\tG\t0.9\n", "", "'birch' has no line for marker 'k2'"),
        (files.dart_one_row, ",1,0,1,", ",1,17,1,", "line 3.*'alder'.*read counts"),
        (files.dart_one_row, ",SNP,", ",Other,", "SilicoDArT"),
        (files.dart_two_rows, "\nk3,", "\nk9,", "line 7.*lacks its second row"),
    ],
)
def test_faults_are_named(tmp_path, capfd, write, old, new, message):
    with pytest.raises(InputError, match=message):
        read_back(save(tmp_path, edited(write(HERD), old, new)))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("write", [files.vcf, files.hapmap])
def test_a_gzip_file_cut_short_is_refused(tmp_path, write):
    name, content = write(herd(markers=300))["path"]
    with pytest.raises(InputError, match="cut short"):
        read_back(save(tmp_path, {"path": (f"{name}.gz", gzip.compress(content.encode())[:-200])}))


def test_readers_keep_all_alleles_and_the_importer_sets_them_aside(tmp_path):
    written = edited(edited(files.vcf(HERD), "A\tG", "A\tG,T"), "GT\t0/0\t1/1", "GT\t2|0\t1")
    source = save(tmp_path, edited(written, "GT\t0/0\t1/1", "GT\t./1\t1"))
    (block,) = read_source(source).blocks
    assert block.alleles[0] == ("A", "G", "T")
    assert block.call_genotype[:2, :2].tolist() == [[[2, 0], [1, ABSENT]], [[-1, 1], [1, ABSENT]]]
    summary = import_truth(source, tmp_path / "t.zarr")
    assert "k1" not in files.stored(summary.truth)
    assert files.stored(summary.truth)["k2"].startswith(".2")
    assert {
        "Set aside 1 multiallelic marker: 'k1'.",
        "Read 1 half-missing call as missing.",
        "Kept 1 haploid call, which algorithms see as homozygous.",
    } < set(summary.notes)


def test_a_haploid_vcf_with_trailing_blank_lines(tmp_path):
    name, content = files.vcf(HERD, ("0", "1", "1", "."))["path"]
    truth = import_truth(save(tmp_path, {"path": (name, content + "\n\n")}), tmp_path / "t.zarr").truth
    assert files.stored(truth) == {name: "".join(calls) for (name, _, _), calls in HERD.rows(list("022."))}


@pytest.mark.parametrize(
    ("listed", "calls", "alleles", "counts"),
    [
        ("+/-", "+ - 0 N", ("+", "-"), [0, 2, 1, -1]),
        ("A/-", "AA -- A- NN", ("A", "-"), [0, 2, 1, -1]),
        ("A/G", "AA -- - 0", ("A", "G"), [0, -1, -1, -1]),
        ("A/G", "GG CC CG NN", ("C", "G"), [2, 0, 1, -1]),
        ("NA", "TT CC ct NN", ("C", "T"), [2, 0, 1, -1]),
        ("T/C", "T H C N", ("T", "C"), [0, 1, 2, -1]),
    ],
)
def test_hapmap_alleles(tmp_path, listed, calls, alleles, counts):
    text = f"# a dump\nrs# alleles chrom pos strand w x y z\nk1 {listed} 1 5 + {calls}\n"
    source = save(tmp_path, {"path": ("g.txt", text)})
    reading = read_source(source)
    assert [block.alleles for block in reading.blocks] == [[alleles]]
    assert bool(reading.warnings) == (calls == "GG CC CG NN")
    assert read_back(source)[2] == [counts]


def test_ped_with_joined_alleles_and_names_that_repeat_between_families(tmp_path):
    written = edited(files.ped(HERD, ("AA", "AG", "GG", "00")), "herd birch", "flock alder")
    samples, _, counts = read_back(save(tmp_path, written))
    assert samples[:3] == ["herd_alder", "flock_alder", "herd_cedar"]
    assert counts == HERD.counts.tolist()


def test_bed_needs_its_own_companions(tmp_path):
    source = save(tmp_path, files.bed(HERD) | {"": files.bed(herd(markers=5))[""]})
    with pytest.raises(InputError, match="do not belong together"):
        read_back(source)
    (tmp_path / "g.fam").unlink()
    with pytest.raises(InputError, match=r"g\.fam must lie beside it"):
        read_back(source)


def test_finalreport_sorted_by_marker(tmp_path):
    name, content = (written := files.finalreport(HERD))["path"]
    lines = content.splitlines(keepends=True)
    assert read_back(save(tmp_path, written | {"path": (name, "".join(lines[:5] + sorted(lines[5:])))})) == expected(
        HERD
    )


def test_finalreport_as_a_matrix(tmp_path):
    rows = [[name, *calls] for (name, _, _), calls in HERD.rows(("AA|0.9", "AB|0.8", "BB|0.9", "--|0"))]
    report = delimited([["[Header]"], ["Num SNPs", 6], ["[Data]"], ["", *HERD.samples], *rows])
    assert read_back(save(tmp_path, files.finalreport(HERD) | {"path": ("r.txt", report)})) == expected(HERD)


def test_dart_replicates_are_numbered(tmp_path):
    reading = read_source(save(tmp_path, edited(files.dart_two_rows(HERD), "birch", "alder")))
    assert reading.samples[:2] == ["alder", "alder#2"]
    assert "'alder#2'" in reading.warnings[0]


def test_a_store_laid_out_as_bio2zarr_does(tmp_path):
    group = zarr.create_group(tmp_path / "g.vcz", zarr_format=2)
    arrays = {
        "sample_id": ["elm", "fir"],
        "contig_id": ["unused", "7"],
        "variant_contig": [1, 1, 1],
        "variant_position": [10, 20, 30],
        "variant_id": [".", "k2", "k3"],
        "variant_allele": [["A", "G", ""], ["A", "G", "T"], ["C", ".", ""]],
        "call_genotype": [[[1, 0], [1, -2]], [[0, 2], [0, 1]], [[0, 0], [-1, -1]]],
    }
    for name, values in arrays.items():
        group.create_array(name, data=np.array(values))
    truth = import_truth(Source(path=tmp_path / "g.vcz"), tmp_path / "t.zarr").truth
    assert files.stored(truth) == {"7:10": "12", "k3": "0."}
    assert list(truth.chromosomes) == ["7"]


@pytest.mark.parametrize(
    ("name", "message"), [("g.bgen", "plink2 --export"), ("g.xlsx", "workbook"), ("g.csv", "is empty")]
)
def test_other_files_are_refused_with_advice(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        read_source(save(tmp_path, {"path": (name, "")}))


def test_alleles_named_x_and_y_are_not_taken_for_missing_and_iupac(tmp_path):
    with pytest.raises(InputError, match=r"'X'.* would be read as missing.*--calls"):
        files.read_back(save(tmp_path, files.numeric(HERD, ("X", "H", "Y", "NA"))))
