"""QUAL, INFO, further FORMAT fields and header lines, from the targets' file to the output."""

from dataclasses import replace

import numpy as np
import pytest

from campaigns import genotypes_of
from imputesweep.storage.dimensions import join, unknown
from imputesweep.storage.formats.exchanging import exchange_alleles
from imputesweep.storage.formats.source import Source
from imputesweep.storage.genotypes import allele_table, text
from imputesweep.storage.truths.targets import read_targets
from outputs import imputed, read_back, run, write
from support import CASES

LINES = """\
##fileformat=VCFv4.2
##reference=ARS-UCD1.2
##contig=<ID=1,length=158534110>
##contig=<ID=MT,length=16338>
##FILTER=<ID=q10,Description="Low, or \\"worse\\"">
##INFO=<ID=AC,Number=A,Type=Integer,Description="a">
##INFO=<ID=AN,Number=1,Type=Integer,Description="a">
##INFO=<ID=AF,Number=A,Type=Float,Description="a">
##INFO=<ID=EFF,Number=A,Type=String,Description="Effect">
##INFO=<ID=ERR,Number=1,Type=String,Description="Another">
##FORMAT=<ID=GT,Number=1,Type=String,Description="a">
##FORMAT=<ID=AD,Number=.,Type=Integer,Description="Depths">
##FORMAT=<ID=PL,Number=G,Type=Integer,Description="a">
##FORMAT=<ID=DS,Number=A,Type=Float,Description="a">
##FORMAT=<ID=PS,Number=1,Type=Integer,Description="a">
##SAMPLE=<ID=a,Sex=M,Assay="50K, v2">
##PEDIGREE=<Child=b,Father=a>
"""
RECORDS = [
    "1 10 m1 A G 1234.56 q10 AC=1;AN=4;AF=0.25;EFF=stop;DB GT:AD:PL 0/1:3,4:9,0,8 0/0:5,0:0,7,70 ./.",
    "1 20 m2 A G . . . GT 0/0 1 ./1",
    "1 30 m3 A G,T 0 PASS ERR=x;EFF=u,v GT:AD:PL:XX 1/2:0,1,2:1,2,3,4,5,6:é 0/1:1,1,0 0:2,0,0:0,5,6",
    "1 40 m4 A G . . . GT:DS:PS 0|1:0.9:40 1|0:1.25:40 1:0.75",
    "1 50 m5 A G . . . GT:PS 1|0:50 0|1:40 0/0",
    "1 60 m6 A . . . . GT:AD:PL 0/0:5:0 0:6:0 ./.:.",
]


def vcf_file(path, records=RECORDS, samples="a b c", lines=LINES):
    body = [f"#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT {samples}", *records]
    path.write_text(lines + "".join(line.replace(" ", "\t") + "\n" for line in body))
    return path


def load(path):
    targets, markers = read_targets(Source(path=path), path.with_name(f"{path.name}.calls"))
    return targets, targets.read(markers, np.arange(markers.n_variants))


def written(path, genotypes, targets, **given):
    """Write a plain VCF, and return its header's lines and its records from QUAL on."""
    given.setdefault("header_lines", targets.header_lines)
    lines = write(path, genotypes, families=targets.families, **given).read_text().splitlines()
    records = [" ".join(line.split("\t")[5:]) for line in lines if not line.startswith("#")]
    return [line for line in lines if line.startswith("##")], records


def test_all_fields_pass_through_and_those_that_imputation_outdates_get_another_key(tmp_path):
    targets, genotypes = load(vcf_file(tmp_path / "t.vcf"))
    genotypes.call_genotype[0, 2] = 1
    info = unknown(6, np.dtype([("ERR", float)]))
    info["ERR"][2] = 0.5
    lines, records = written(tmp_path / "o.vcf", replace(genotypes, variant_info=info), targets)
    assert records == [
        "1234.56 q10 AC=3;AN=6;AF=0.5;GIVEN_AC=1;GIVEN_AN=4;GIVEN_AF=0.25;EFF=stop;DB "
        "GT:AD:PL 0/1:3,4:9,0,8 0/0:5,0:0,7,70 1/1:.",
        ". . . GT 0/0 1 ./1",
        "0 PASS ERR=0.5;GIVEN_ERR=x;EFF=u,v GT:AD:PL:XX 1/2:0,1,2:1,2,3,4,5,6:é 0/1:1,1,0 0:2,0,0:0,5,6",
        ". . . GT:GIVEN_GT:GIVEN_DS:GIVEN_PS 0|1:0|1:0.9:40 1|0:1|0:1.25:40 1:1:0.75",
        ". . . GT:GIVEN_GT:GIVEN_PS 1/0:1|0:50 0|1:0|1:40 0/0:0/0",
        ". . . GT:AD:PL 0/0:5:0 0:6:0 ./.:.",
    ]
    assert set(LINES.splitlines()[:5]) <= set(lines)
    assert '##INFO=<ID=GIVEN_ERR,Number=1,Type=String,Description="Another">' in lines
    assert '##SAMPLE=<ID=a,Sex=male,Assay="50K, v2">' in lines
    assert (targets.sex.tolist(), targets.parent_id[1].tolist()) == ([1, -1, -1], ["a", ""])


@pytest.mark.needs("bcftools")
def test_bcftools_finds_each_field_declared_also_after_an_exchange_and_a_second_pass(tmp_path):
    path = vcf_file(tmp_path / "t.vcf")
    for name in ("first.bcf", "second.vcf.gz"):
        targets, genotypes = load(path)
        genotypes = exchange_alleles(genotypes, np.arange(6) < 5, targets.header_lines)
        path = write(tmp_path / name, genotypes, header_lines=targets.header_lines)
        assert run("bcftools", "view", "-Ov", path).stderr == ""
    query = "%QUAL %EFF %GIVEN_GIVEN_AF %DB[ %GT:%AD:%PL:%GIVEN_GIVEN_DS]\n"
    found = run("bcftools", "query", "-f", query, path).stdout.splitlines()
    assert found[0] == "1234.56 stop 0.25 1 0/1:3,4:9,0,8:. 0/0:5,0:0,7,70:. ./.:.:.:."
    assert found[3] == ". . . . 0|1:.:.:0.9 1|0:.:.:1.25 1:.:.:0.75"
    assert '##imputesweep=<ID=GIVEN_apply,Setting="hmm">' in run("bcftools", "head", path).stdout


@pytest.mark.needs("bcftools")
def test_tallies_are_counted_as_bcftools_counts_them(tmp_path):
    keys = ["AC", "AN", "AF", "MAF", "NS", "F_MISSING"]
    genotypes = imputed()
    genotypes = replace(genotypes, variant_given_info=text([";".join(f"{k}=9" for k in keys)] * genotypes.n_variants))
    lines = [f"##INFO=<ID={key},Number=1,Type=Integer,Description=a>" for key in keys]
    out = write(tmp_path / "o.vcf", genotypes.isel(variants=np.arange(genotypes.n_variants) != 16), header_lines=lines)
    run("bcftools", "+fill-tags", out, "-o", tmp_path / "again.vcf", "--", "-t", ",".join(keys))
    query = " ".join(f"%{key}" for key in keys) + "\n"
    ours, theirs = (
        run("bcftools", "query", "-e", 'ALT="."', "-f", query, path) for path in (out, tmp_path / "again.vcf")
    )
    assert ours.stdout == theirs.stdout


def test_an_exchange_reorders_each_field_by_its_number(tmp_path):
    targets, genotypes = load(vcf_file(tmp_path / "t.vcf"))
    markers = replace(genotypes.markers(), variant_allele=genotypes.variant_allele.copy())
    markers.variant_allele[5, 1] = "C"
    genotypes = targets.read(markers, np.arange(6))
    exchanged = exchange_alleles(genotypes, np.arange(6) != 4, targets.header_lines)
    assert written(tmp_path / "o.vcf", exchanged, targets)[1] == [
        "1234.56 q10 AC=3;AN=4;AF=0.75;GIVEN_AC=3;GIVEN_AN=4;GIVEN_AF=0.75;REF_EFF=stop;DB "
        "GT:AD:PL 0/1:4,3:8,0,9 1/1:0,5:70,7,0 ./.:.",
        ". . . GT 1/1 0 ./0",
        "0 PASS ERR=x;EFF=.,v;REF_EFF=u GT:AD:PL:XX 0/2:1,0,2:3,2,1,5,4,6:é 0/1:1,1,0:.:. 1:0,2,0:5,0,6:.",
        ". . . GT:GIVEN_GT:GIVEN_DS:GIVEN_PS 1|0:1|0:1.1:40 0|1:0|1:0.75:40 0:0:0.25:.",
        ". . . GT:GIVEN_GT:GIVEN_PS 1/0:1|0:50 0|1:0|1:40 0/0:0/0",
        ". . . GT:AD:PL 1/1:.,5:.,.,0 1:.,6:.,0 ./.:.:.",
    ]
    back = exchange_alleles(exchanged, np.arange(6) != 4, targets.header_lines)
    for name in ("call_genotype", "variant_given_info", "call_given_values", "variant_AC"):
        assert getattr(back, name).tolist() == getattr(genotypes, name).tolist()


def test_an_exchange_covers_depths_and_dosages():
    calls = np.array([[[0, 0], [1, -2]]] * 2, np.int8)
    depths, dosages = np.array([[[5, 1], [0, 2]]] * 2, np.int16), np.array([[0.25, 0.75]] * 2, np.float32)
    exchanged = exchange_alleles(genotypes_of(calls, call_AD=depths, call_DS=dosages), np.array([True, False]), ())
    assert exchanged.call_AD.tolist() == [[[1, 5], [2, 0]], [[5, 1], [0, 2]]]
    assert exchanged.call_DS.tolist() == [[1.75, 0.25], [0.25, 0.75]]


def test_markers_and_samples_of_other_files_join_with_dots_for_what_they_lack(tmp_path):
    targets, genotypes = load(vcf_file(tmp_path / "t.vcf"))
    lines = "##fileformat=VCFv4.2\n##FORMAT=<ID=AD,Number=1,Type=Float,Description=a>\n"
    others, _ = load(vcf_file(tmp_path / "u.vcf", ["1 10 m1 A G . . . DP:GT:AD 7:0/0:0.5"], "d", lines))
    markers = genotypes.markers().isel(variants=slice(2))
    plain = markers.with_samples(text(["e"]), np.ones((2, 1, 2), np.int8), np.ones((2, 1), bool))
    pieces = [targets.read(markers, np.array([0, -1])).isel(samples=slice(1)), others.read(markers, np.array([0, -1]))]
    all_lines = [*targets.header_lines, *others.header_lines]
    lines, records = written(tmp_path / "o.vcf", join([*pieces, plain], "samples"), targets, header_lines=all_lines)
    assert [record.split(" ", 3)[3] for record in records] == [
        "GT:AD:PL:DP 0/1:3,4:9,0,8:. 0/0:0.5:.:7 1|1:.:.:.",
        "GT ./. ./. 1|1",
    ]
    assert '##FORMAT=<ID=AD,Number=.,Type=String,Description="Depths">' in lines


def test_a_file_with_only_calls_and_an_import_carry_no_fields(tmp_path):
    targets, genotypes = load(vcf_file(tmp_path / "t.vcf", RECORDS[1:2]))
    assert (targets.fields_path, genotypes.call_given_values) == (None, None)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["t.vcf", "t.vcf.calls"]
    imported, _ = read_back(vcf_file(tmp_path / "t.vcf"))
    assert (imported.variant_quality, imported.variant_given_info, imported.call_given_values) == (None, None, None)


def test_counts_take_haploid_calls_for_homozygous_and_further_alleles_for_missing(tmp_path):
    targets, _ = load(vcf_file(tmp_path / "t.vcf"))
    assert targets.counts(np.array([2, -1, 1])).tolist() == [[-1, 1, 0], [-1, -1, -1], [0, 2, -1]]


def test_the_targets_keep_what_the_file_says_of_chips(tmp_path):
    source = Source(path=CASES / "32_fimpute_two_chips.txt", map=CASES / "32_fimpute_two_chips.map")
    expected, _ = read_back(source.path, map=source.map)
    targets, markers = read_targets(source, tmp_path / "calls")
    found = targets.read(markers.isel(variants=slice(3)), np.array([1, -1, 0]))
    assert (found.chip_id.tolist(), found.chip_index.tolist()) == (["1", "2"], expected.chip_index.tolist())
    assert found.chip_typed.tolist() == [expected.chip_typed[1].tolist(), [False] * 2, expected.chip_typed[0].tolist()]


def test_names_come_back_from_our_own_vcf_unless_another_program_changed_the_alleles(tmp_path):
    genotypes = genotypes_of(np.ones((2, 2, 2), np.int8), "LG 1", variant_allele=allele_table([("D", "I")] * 2))
    parents = text([("", ""), ("a\tb", 'x, "y">')])
    genotypes = replace(genotypes, sample_id=text(["a\tb", "c d"]), variant_id=text(["m 1", "5%"]), parent_id=parents)
    out = write(tmp_path / "o.vcf", genotypes, families=["F=1", "0"])
    out.write_text(out.read_text().replace("N\t<ALLELE:I>", "A\tAT", 1))
    targets, found = load(out)
    assert (targets.samples, targets.families) == (("a\tb", "c d"), ["F=1", ""])
    assert (found.chromosome, found.variant_id.tolist()) == ("LG 1", ["m 1", "5%"])
    assert found.parent_id.tolist() == parents.tolist()
    assert (found.alleles, found.variant_given_info.tolist()) == ([("A", "AT"), ("D", "I")], ["ALLELES=D,I", ""])
