"""The fast ways through a VCF's text, each held to a slow one."""

import gzip

import numpy as np
import pytest

from campaigns import genotypes_of
from imputesweep.storage.dimensions import arrays_of, join
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats import source, vcf, vcf_plain
from imputesweep.storage.formats.reading import read_source
from imputesweep.storage.formats.source import Source
from imputesweep.storage.formats.writers.bgzf import BLOCK_BYTES, write_bgzf
from imputesweep.storage.formats.writers.vcf import write_plain
from imputesweep.storage.genotypes import ABSENT

HEADER = (
    '##fileformat=VCFv4.2\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
    "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ta\tb\tc\n"
)
DIPLOID = ["0|0", "0|1", "1|0", "1/1", "0/1", "./.", ".|.", "./1", "0|.", "2|1"]
CELLS = {
    "diploid": ("GT", DIPLOID),
    "haploid": ("GT", [*DIPLOID, "0", "1", "."]),
    "dosages": ("GT:DS", [*(f"{call}:0.25" for call in DIPLOID), "1:1", "0/1", "."]),
}


def records(kind, n=30):
    rng, (layout, cells) = np.random.default_rng(n), CELLS[kind]
    columns = ["1", "chr2"], ["0", "7", "3000000000"], [".", "rs1;x"], ["A", "acg"], ["C,<DEL>", "T,*,G"], [".", "3.5"]
    columns = *columns, [".", "PASS", "q10;s50"], [".", "DP=3;DB"], [layout], cells, cells, cells
    return ["\t".join(rng.choice(choices) for choices in columns) + "\n" for _ in range(n)]


def read(path, **options):
    return arrays_of(join(list(read_source(Source(path=path), **options).blocks), "variants"))


def by_htslib(path, monkeypatch, **options):
    def nothing(*arguments):
        yield from ()
        return 0

    with monkeypatch.context() as patch:
        patch.setattr(vcf, "plain_blocks", nothing)
        return read(path, **options)


def assert_same(one, other):
    assert one.keys() == other.keys()
    for name in one:
        np.testing.assert_array_equal(one[name], other[name], name)


@pytest.mark.parametrize("kind", CELLS)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("keep_fields", [False, True])
def test_plain_records_read_as_htslib_reads_them(kind, ending, keep_fields, tmp_path, monkeypatch):
    path = tmp_path / "a.vcf"
    path.write_text(HEADER + "".join(records(kind)), newline=ending)
    assert sum(block.n_variants for block in vcf_plain.plain_blocks(path, 3, None)) == 30
    assert_same(read(path, keep_fields=keep_fields), by_htslib(path, monkeypatch, keep_fields=keep_fields))


@pytest.mark.parametrize(
    "odd",
    [
        "1\t5\t.\tA\tC\t.\t.\t.\tGT:AD\t0/0:0,0\t0/1:3,4\t1/1:0,9\n",
        f"1\t5\t.\tA\t{','.join('C' * n for n in range(1, 12))}\t.\t.\t.\tGT\t0/10\t0/1\t11/1\n",
        "1\t5\ta%20b\tA\tC\t.\t.\t.\tGT\t0/0\t0/1\t1/1\n",
        "1\t5\tgène\tA\tC\t.\t.\t.\tGT\t0/0\t0/1\t1/1\n",
    ],
)
def test_htslib_takes_over_at_another_record_and_none_is_lost_or_doubled(odd, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_CALLS", 12)
    path, lines = tmp_path / "a.vcf", records("diploid")
    path.write_text(HEADER + "".join([*lines[:18], odd, *lines[18:]]), encoding="utf-8")
    assert sum(block.n_variants for block in vcf_plain.plain_blocks(path, 3, None)) == 16
    assert_same(read(path), by_htslib(path, monkeypatch))


@pytest.mark.parametrize(
    "cells", ["0|0\t0|3\t0|0", "0|0\t0-1\t0|0", "0|0\t0|0|0|0", "0|0\t0|a\t0|0", "0\t1\t0\t1\t0\t1"]
)
def test_a_bad_record_of_the_usual_length_is_refused_by_its_line(cells, tmp_path):
    path = tmp_path / "a.vcf"
    path.write_text(HEADER + "".join(records("diploid")) + f"1\t5\t.\tA\tC\t.\t.\t.\tGT\t{cells}\n")
    with pytest.raises(InputError, match="line 34"):
        read(path)


@pytest.mark.parametrize("size", [0, 1, BLOCK_BYTES, 3 * BLOCK_BYTES + 5])
def test_blocks_hold_even_bytes_that_do_not_compress(size, tmp_path):
    import pysam

    content = np.random.default_rng(0).bytes(size)
    write_bgzf(tmp_path / "a.gz", [content[:10], content[10:]])
    assert gzip.decompress((tmp_path / "a.gz").read_bytes()) == content
    with pysam.BGZFile(str(tmp_path / "a.gz")) as file:
        assert file.read() == content


def test_written_cells_are_those_of_formatting_each_call(tmp_path):
    rng = np.random.default_rng(0)
    genotype, phased = rng.integers(-1, 2, (40, 9, 2), np.int8), rng.random((40, 9)) < 0.5
    genotype[rng.random((40, 9)) < 0.2, 1] = ABSENT
    dosage = np.where(rng.random((40, 9)) < 0.2, np.nan, rng.integers(201, size=(40, 9)) / 100).astype(np.float32)
    write_plain(tmp_path / "a.vcf", genotypes_of(genotype, call_genotype_phased=phased, call_DS=dosage))

    def cell(alleles, is_phased, dose):
        call = ("|" if is_phased else "/").join("." if one < 0 else str(one) for one in alleles if one != ABSENT)
        return f"{call}:{'.' if np.isnan(dose) else format(round(float(dose), 2), 'g')}"

    written = [line.split("\t")[9:] for line in (tmp_path / "a.vcf").read_text().splitlines() if line[0] != "#"]
    assert written == [list(map(cell, *marker)) for marker in zip(genotype, phased, dosage, strict=True)]
