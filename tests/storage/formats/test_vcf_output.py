import gzip

import cyvcf2
import numpy as np
import pytest

from campaigns import genotypes_of
from imputesweep.storage.dimensions import unknown
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats.writers.header import Header, InfoField
from imputesweep.storage.formats.writers.table import publish
from imputesweep.storage.formats.writers.vcf import write_part, write_plain
from imputesweep.storage.genotypes import allele_table, text


def one_record(path, chromosome, name="k", alleles=("A", "G"), position=5):
    record = genotypes_of(
        np.array([[[0, 1], [1, 1]]], np.int16),
        chromosome,
        variant_id=text([name]),
        variant_position=np.array([position]),
        variant_allele=allele_table([alleles]),
        call_DS=np.array([[0.996, 1.75]], np.float32),
    )
    write_part(path, record, {})
    return path


def header(samples, chromosomes, **about):
    return Header(samples, chromosomes, about=about, has_dosages=True)


def test_users_text_stays_text(tmp_path):
    chromosomes, out = ["#LG 1,<a>", "2"], tmp_path / "out.vcf.gz"
    parts = [one_record(tmp_path / "1", chromosomes[0], "a b\nc", ("", "C,T")), one_record(tmp_path / "2", "2")]
    publish(out, header(["a\tb", "c d"], chromosomes, Setting='x">\n##INFO=<ID=X'), parts)
    vcf = cyvcf2.VCF(str(out))
    assert (vcf.samples, vcf.seqnames) == (["a%09b", "c d"], ["%23LG%201%2C%3Ca%3E", "2"])
    assert '<ID=apply,Setting="x%22>%0A##INFO=<ID=X">\n' in vcf.raw_header
    first, second = vcf
    assert (first.ID, first.REF, first.ALT) == ("a%20b%0Ac", "N", ["<ALLELE:C_2CT>"])
    assert second.format("DS").ravel().tolist() == [1, 1.75]


def test_a_replaced_file_never_keeps_an_old_index(tmp_path):
    out, index, part = tmp_path / "out.vcf.gz", tmp_path / "out.vcf.gz.csi", one_record(tmp_path / "part", "1")
    for old in (out, index, tmp_path / "out.vcf.gz.tbi"):
        old.write_text("old")
    with pytest.raises(InputError, match="cannot be written"):
        publish(out, header("ab", "1"), [part, tmp_path / "lost"])
    assert out.read_text() == index.read_text() == "old"

    publish(out, header("ab", "1"), [part])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.vcf.gz", "out.vcf.gz.csi", "part"]
    assert [record.ID for record in cyvcf2.VCF(str(out))("1:1-9")] == ["k"]


def test_any_position_is_indexed_without_a_word(tmp_path, capfd):
    parts = [one_record(tmp_path / name, name, name, position=at) for name, at in [("a", 5 * 10**9), ("b", 0)]]
    publish(tmp_path / "out.vcf.gz", header("xy", "ab"), parts)
    assert capfd.readouterr().err == ""
    assert [record.ID for record in cyvcf2.VCF(str(tmp_path / "out.vcf.gz"))("a:4000000000-")] == ["a"]


def test_typed_info_becomes_text_and_unknown_values_are_left_out(tmp_path):
    values = unknown(2, np.dtype([("F", bool), ("N", int), ("X", float), ("S", object)]))
    values[0] = True, 0, 1 / 3, "a;b"
    info = {"F": InfoField("Flag", ""), "N": InfoField("Integer", ""), "S": InfoField("String", "")}
    info["X"] = InfoField("Float", "", ".2f")
    write_part(tmp_path / "part", genotypes_of(np.zeros((2, 1, 2), np.int8), variant_info=values), info)
    lines = gzip.decompress((tmp_path / "part").read_bytes()).decode().splitlines()
    assert [line.split("\t")[7] for line in lines] == ["F;N=0;X=0.33;S=a%3Bb", "."]


def test_every_kind_of_call_is_written_as_a_naive_writer_would(tmp_path):
    pairs = [(first, second) for first in (-1, 0, 1) for second in (-2, -1, 0, 1)]
    for separator in "/|":
        write_plain(tmp_path / "g.vcf", genotypes_of(np.array([pairs], np.int8), phased=separator == "|"))
        naive = [separator.join(str(allele) for allele in pair if allele != -2).replace("-1", ".") for pair in pairs]
        assert (tmp_path / "g.vcf").read_text().splitlines()[-1].split("\t")[8:] == ["GT", *naive]
