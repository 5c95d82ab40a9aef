import cyvcf2
import numpy as np
import pytest

from imputesweep.storage.formats.writers.vcf import Records, header, index_of, join_parts, write_part


def one_record(path, chromosome, name="k", alleles=("A", "G"), position=5):
    genotype, dosage = np.array([[[0, 1], [1, 1]]], np.int16), np.array([[0.996, 1.75]], np.float32)
    write_part(
        path, Records([chromosome], np.array([position]), [name], [alleles], [""], [""], genotype, dosage < 0, dosage)
    )
    return path


def test_users_text_stays_text(tmp_path):
    chromosomes, out = ["#LG 1,<a>", "2"], tmp_path / "out.vcf.gz"
    head = header(["a\tb", "c d"], chromosomes, [], {"Setting": 'x">\n##INFO=<ID=X'})
    parts = [one_record(tmp_path / "1", chromosomes[0], "a b\nc", ("", "C,T")), one_record(tmp_path / "2", "2")]
    join_parts(out, head, parts)
    vcf = cyvcf2.VCF(str(out))
    assert (vcf.samples, vcf.seqnames) == (["a%09b", "c d"], ["%23LG%201%2C%3Ca%3E", "2"])
    assert '<ID=apply,Setting="x%22>%0A##INFO=<ID=X">\n' in vcf.raw_header
    first, second = vcf
    assert (first.ID, first.REF, first.ALT) == ("a%20b%0Ac", "N", ["C%2CT"])
    assert second.format("DS").ravel().tolist() == [1, 1.75]


def test_a_replaced_file_never_keeps_an_old_index(tmp_path):
    out, part = tmp_path / "out.vcf.gz", one_record(tmp_path / "part", "1")
    for old in (out, index_of(out), tmp_path / "out.vcf.gz.tbi"):
        old.write_text("old")
    with pytest.raises(FileNotFoundError):
        join_parts(out, header("ab", "1", [], {"Seed": "1"}), [part, tmp_path / "lost"])
    assert out.read_text() == index_of(out).read_text() == "old"

    join_parts(out, header("ab", "1", [], {"Seed": "1"}), [part])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.vcf.gz", "out.vcf.gz.csi", "part"]
    assert [record.ID for record in cyvcf2.VCF(str(out))("1:1-9")] == ["k"]


def test_any_position_is_indexed_without_a_word(tmp_path, capfd):
    parts = [one_record(tmp_path / name, name, name, position=at) for name, at in [("a", 5 * 10**9), ("b", 0)]]
    join_parts(tmp_path / "out.vcf.gz", header("xy", "ab", [], {"Seed": "1"}), parts)
    assert capfd.readouterr().err == ""
    assert [record.ID for record in cyvcf2.VCF(str(tmp_path / "out.vcf.gz"))("a:4000000000-")] == ["a"]
