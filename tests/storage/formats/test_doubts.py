"""Each way in which a reading is doubted, the option that settles it, and honest tables that raise no doubt."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

import genotype_files as files
from genotype_files import Herd, delimited, expected, herd, matrix_rows, read_back, save
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats.call_tables.linkage import count_neighbours
from imputesweep.storage.formats.reading import FORMATS, read_source
from imputesweep.storage.metadata.maps import read_map
from imputesweep.storage.truths.importing import fingerprint
from random_tables import genotypes
from support import ROOT

HERD = herd([f"line{number}" for number in range(1, 9)], markers=30)
NUMBERS, PAIRS = ("0", "1", "2", "NA"), ("AA", "AG", "GG", "NN")


def by_marker(spellings, **columns):
    """A table with samples in columns, and then further `columns`, each with one value or a list of them."""
    more = [values if isinstance(values, list) else [values] * len(HERD.markers) for values in columns.values()]
    rows = [[*marker, *calls, *own] for (marker, calls), *own in zip(HERD.rows(spellings), *more, strict=True)]
    return {"path": ("g.csv", delimited([["marker", "chr", "pos", *HERD.samples, *columns], *rows], ","))}


@pytest.mark.parametrize(
    ("spellings", "column", "cause"),
    [
        (NUMBERS, {"Major": list("012") * 10}, "'Major' would be left out"),
        (NUMBERS, {"LG": list("012") * 10}, "'LG' would be left out"),
        (PAIRS, {"line9": ["NoData"] * 25 + ["AG"] * 5}, "'line9' would be left out"),
        (PAIRS, {"Base": list("AG") * 15}, "'Base' would be read as calls, but spells"),
        (("A/A", "A/G", "G/G", "NA"), {"Change": "A/G"}, "'Change' would be read as calls, but reads like a list"),
        (NUMBERS, {"Passed": list("01") * 15}, "'Passed' would be read as calls, but is headed"),
        (NUMBERS, {"Gene2": ""}, "'Gene2' would be read as calls, but is empty"),
    ],
)
def test_a_column_that_may_be_a_sample_or_annotation(tmp_path, spellings, column, cause):
    written = by_marker(spellings, **column)
    with pytest.raises(InputError, match=f"{cause}.*--call-columns .* to 4-12 if it is a sample, or to 4-11 if"):
        read_back(save(tmp_path, written))
    assert read_back(save(tmp_path, written, call_columns="4-11")) == expected(HERD)
    assert read_back(save(tmp_path, written, call_columns="4-", missing="NoData"))[0] == [*HERD.samples, *column]


def test_parents_wells_and_failed_samples_are_samples(tmp_path):
    more = {"Steptoe": "0", "Morex": "2", "A1": list("012") * 10, "A2": list("210") * 10, "line9": "NA"}
    assert read_back(save(tmp_path, by_marker(NUMBERS, **more)))[0] == [*HERD.samples, *more]


def test_rows_of_annotation_are_not_samples(tmp_path):
    header, *rows = matrix_rows(HERD, PAIRS)
    total = ["Total", *[""] * 30]
    written = files.numeric(HERD) | {"path": ("g.txt", delimited([header, ["Alleles", *["A/G"] * 30], *rows, total]))}
    assert read_back(save(tmp_path, written)) == expected(HERD)
    assert "Not read as genotypes: the rows 'Alleles', 'Total'." in read_source(save(tmp_path, written)).notes
    written["path"] = ("g.txt", written["path"][1].replace("Alleles", "Change"))
    with pytest.raises(InputError, match="line 2: 'Change' would be read as a sample"):
        read_back(save(tmp_path, written))


@pytest.mark.parametrize(
    ("spellings", "cause"),
    [
        ("B H D -", "'D'.* a dominant score"),
        ("A C B -", "'C'.* a dominant score"),
        ("B H N -", "'N'.* read as missing"),
        ("A X B -", "'X'.* read as missing"),
        ("AA AN GG NN", "'AN'.* half missing"),
        ("AA Aa aa -", "only in case"),
        ("A H M -", "'M'.* the heterozygote A/C"),
        ("A T G -", "of 30 markers would have more than two alleles"),
        ("L H C -", "'L'"),
    ],
)
def test_a_common_spelling_is_not_lost(tmp_path, spellings, cause):
    written = files.numeric(HERD, spellings.split())
    with pytest.raises(InputError, match=f"{cause}.*--calls"):
        read_back(save(tmp_path, written))
    calls = ",".join(f"{spelling}={copies}" for spelling, copies in zip(spellings.split(), NUMBERS, strict=True))
    assert read_back(save(tmp_path, written, calls=calls)) == expected(HERD)


def test_letters_can_be_taken_at_face_value(tmp_path):
    counts = read_back(save(tmp_path, files.numeric(HERD, ("A", "X", "B", "-")), coding="letters"))[2]
    assert counts == np.where(HERD.counts == 1, -1, HERD.counts).tolist()


def test_a_dash_may_be_a_deletion_or_a_missing_allele(tmp_path):
    written = files.numeric(HERD, ("A/A", "A/-", "-/-", "?"))
    with pytest.raises(InputError, match=r"indel.*--format.*kasp.*--missing"):
        read_back(save(tmp_path, written))
    assert read_back(save(tmp_path, written, format="kasp")) == expected(HERD)

    written = files.numeric(HERD, ("A:A", "A:G", "G:G", "-:-"))
    with pytest.raises(InputError, match=r"more than two alleles.*--missing"):
        read_back(save(tmp_path, written))
    assert read_back(save(tmp_path, written, missing="-:-")) == expected(HERD)


def population(kind, missing, seed, samples=80, markers=100):
    counts = genotypes(np.random.default_rng(seed), kind, markers, samples, missing)
    return Herd([f"s{n}" for n in range(samples)], [(f"k{n}", "1", 1000 * n + 1) for n in range(markers)], counts)


@pytest.mark.parametrize(
    ("kind", "spellings", "coding"),
    [
        ("doubled haploid", ("1", "", "2", "0"), "1/2"),
        ("doubled haploid", ("0", "", "1", "-1"), "0/1"),
        ("backcross", ("0", "1", "2", "-1"), "0/1/2"),
        ("outbred", ("0", "2", "1", "-"), "0/2/1"),
        ("inbred", ("0", "2", "1", "-"), "0/2/1"),
        ("RIL", ("0", "2", "1", "-"), "0/2/1"),
        ("F2", ("0", "2", "1", "-"), "0/2/1"),
        ("F2", ("1", "2", "3", "0"), "1/2/3"),
    ],
)
def test_numbers_that_fit_another_coding_better(tmp_path, kind, spellings, coding):
    lines = population(kind, 0.04, seed=1)
    with pytest.raises(InputError, match=f"--coding .* to {coding}"):
        read_back(save(tmp_path, files.numeric(lines, spellings)))
    assert read_back(save(tmp_path, files.numeric(lines, spellings), coding=coding)) == expected(lines)


@pytest.mark.parametrize("missing", [0, 0.7])
@pytest.mark.parametrize("kind", ["outbred", "rare variants", "inbred", "doubled haploid", "F2"])
@pytest.mark.parametrize("spellings", [NUMBERS, ("2", "1", "0", "NA"), ("-1", "0", "1", "NA"), ("1", "0", "-1", "NA")])
def test_honest_numbers_raise_no_doubt(tmp_path, kind, missing, spellings):
    lines = population(kind, missing, seed=2)
    counts = np.array(read_back(save(tmp_path, files.numeric(lines, spellings)))[2])
    rising = float(spellings[0]) < float(spellings[2])
    assert (counts == (lines.counts if rising else np.where(lines.counts < 0, -1, 2 - lines.counts))).all()


def test_a_backcross_with_errors_is_read_in_letters_and_asked_about_in_numbers(tmp_path):
    lines = population("backcross", 0.05, seed=3)
    lines.counts[::5, 7] = 2
    assert read_back(save(tmp_path, files.numeric(lines, ("A", "H", "B", "-")))) == expected(lines)
    with pytest.raises(InputError, match=r"to 0/2/1 .* or to 0/1/2 if 1 is the heterozygote"):
        read_back(save(tmp_path, files.numeric(lines)))
    assert read_back(save(tmp_path, files.numeric(lines), coding="0/1/2")) == expected(lines)


@pytest.mark.parametrize("missing", [0.03, 0.2, 0.25, 0.4])
@pytest.mark.parametrize("spellings", [("1", "", "2", "0"), ("0", "", "1", "-1")])
@pytest.mark.parametrize("kind", ["pure lines", "doubled haploid"])
def test_a_common_mark_for_missing_calls_is_no_homozygote(tmp_path, kind, spellings, missing):
    with pytest.raises(InputError, match=f"{spellings[-1]} is spread over the markers as missing calls would be"):
        read_back(save(tmp_path, files.numeric(population(kind, missing, seed=4), spellings)))


@pytest.mark.parametrize("spellings", [("1", "2", "", "0"), ("1", "2", "", "NA"), ("0", "1", "", "-1")])
def test_the_advice_for_a_backcross_gives_its_heterozygotes(tmp_path, spellings):
    lines = population("backcross", 0.04, seed=5)
    with pytest.raises(InputError, match=r"for a backcross.*--calls") as refusal:
        read_back(save(tmp_path, files.numeric(lines, spellings)))
    advised = str(refusal.value).split('"')[-2]
    assert read_back(save(tmp_path, files.numeric(lines, spellings), calls=advised)) == expected(lines)


@pytest.mark.parametrize("spellings", [NUMBERS, ("-1", "0", "1", "NA")])
def test_a_distorted_f2_with_lost_heterozygotes_raises_no_doubt(tmp_path, spellings):
    rng = np.random.default_rng(6)
    counts = genotypes(rng, "F2", 100, 400, 0.02)
    counts = counts[:, (counts[20] < 2) & (counts[70] != 0)]  # two lethal homozygotes
    shallow = (counts == 1) & (rng.random(counts.shape) < rng.uniform(0, 0.5, (100, 1)))
    counts[shallow] = rng.choice([0, 2], shallow.sum())
    lines = replace(population("F2", 0, seed=6, samples=counts.shape[1]), counts=counts)
    assert read_back(save(tmp_path, files.numeric(lines, spellings))) == expected(lines)


def test_hybrids_among_inbred_lines_raise_no_doubt(tmp_path):
    lines = population("pure lines", 0, seed=8, markers=400)
    lines.counts[:, :20] = (lines.counts[:, 20:40] + lines.counts[:, 40:60]) // 2
    assert read_back(save(tmp_path, files.numeric(lines))) == expected(lines)


def test_neighbours_are_counted_as_a_loop_would():
    first, second = np.random.default_rng(7).integers(-1, 3, (2, 5, 40), dtype=np.int8)
    naive = [
        [[sum((x == a) & (y == b)) for b in range(3)] for a in range(3)] for x, y in zip(first, second, strict=True)
    ]
    assert count_neighbours(first, second).tolist() == naive


def test_rows_with_no_names_are_numbered_on_request(tmp_path):
    written = files.numeric(HERD) | {"path": ("g.txt", delimited(row[1:] for row in matrix_rows(HERD)))}
    with pytest.raises(InputError, match=r"--call-columns .* to 1-"):
        read_back(save(tmp_path, written))
    assert read_back(save(tmp_path, written, call_columns="1-")) == (list("12345678"), *expected(HERD)[1:])


@pytest.mark.parametrize(
    ("write", "options", "message"),
    [
        (files.numeric, {"format": "rqlt"}, "did you mean 'rqtl'"),
        (files.numeric, {"calls": "0=0,1=one"}, "'1=one' must be a spelling"),
        (files.numeric, {"calls": "0=0,0=1"}, "'0' is listed twice"),
        (files.numeric, {"calls": "0=0,1=1"}, "line 3.*'2' is not among the spellings"),
        (files.numeric, {"calls": "0=0", "coding": "0/1"}, "not both"),
        (files.numeric, {"call_columns": "2-99"}, "from 1 to 31"),
        (files.letters, {"coding": "0/1/2"}, "its calls are letters"),
        (files.vcf, {"calls": "A=0"}, "--calls .* does not apply to the format 'vcf'"),
    ],
)
def test_mistaken_options_are_named(tmp_path, write, options, message):
    with pytest.raises(InputError, match=message):
        read_back(save(tmp_path, write(HERD), **options))


STATED = {
    files.vcf: "vcf",
    files.bed: "bed",
    files.ped: "ped",
    files.hapmap: "hapmap",
    files.finalreport: "finalreport",
    files.dart_two_rows: "dart",
    files.dartag: "dartag",
    files.kasp_report: "kasp",
    files.axiom: "axiom",
    files.bcftools_query: "bcftools",
    files.flapjack: "flapjack",
    files.rqtl_rotated: "rqtl",
    files.numeric: "rqtl2",
    files.transposed: "table",
}


@pytest.mark.parametrize("write", STATED)
def test_the_stated_format_is_read_and_a_wrong_one_never_crashes(tmp_path, write):
    written = write(HERD)
    assert read_back(save(tmp_path, written, format=STATED[write])) == expected(HERD)
    for name in FORMATS:
        with suppress(InputError):
            read_back(save(tmp_path, written, format=name))


def test_the_manual_lists_every_format():
    manual = (ROOT / "docs" / "reference" / "formats.md").read_text()
    assert [name for name in FORMATS if f"`{name}`" not in manual] == []


def test_positions_whose_heading_gives_no_unit(tmp_path):
    def places(name, unit=None):
        (tmp_path / name).write_text("marker,chr,pos\nk1,1,0\nk2,1,12\n")
        return read_map(tmp_path / name, unit).places()[1].tolist()

    with pytest.raises(InputError, match=r"from 0 to 12.*--map-unit"):
        places("m.csv")
    assert places("m.csv", "bp") == [0, 12]
    assert places("m.csv", "cM") == places("cross_gmap.csv") == [1, 12_000_001]
    assert places("m.csv", "Mb") == places("cross_pmap.csv") == [0, 12_000_000]


@pytest.mark.parametrize("positions", [range(1, 101), range(0, 600, 6), range(10, 3000, 30), [3, 9, 15, 22, 40]])
def test_whole_numbers_that_may_be_cm_need_their_unit(tmp_path, positions):
    def places(heading, unit=None, contigs=1):
        rows = [[f"k{n}", n % contigs + 1, position] for n, position in enumerate(positions)]
        (tmp_path / "m.txt").write_text(delimited([["marker", "chr", heading], *rows]))
        return read_map(tmp_path / "m.txt", unit).places()[1].tolist()

    with pytest.raises(InputError, match=r"--map-unit.*rank"):
        places("position")
    assert places("Position (bp)") == places("position", "bp") == list(positions)
    assert places("position", "cM") == [1_000_000 * cm + 1 for cm in positions]
    length = min(5e6 * (len(positions) - 1), 1e8)
    assert places("position", "rank") == pytest.approx(np.linspace(1, length + 1, len(positions)), abs=1)
    if len(positions) > 50:
        assert places("position", contigs=50) == list(positions)  # RAD loci


def test_each_option_has_a_campaign_import_again(tmp_path):
    source = save(tmp_path, files.numeric(HERD))
    changes = [{}, {"format": "table"}, {"calls": "0=2"}, {"call_columns": "2-"}, {"map_unit": "cM"}]
    changes += [{"contigs": "loci"}, {"whole_calls": True}, {"keep_filtered": True}, {"keep_no_reads": True}]
    assert len({fingerprint(source.model_copy(update=change)) for change in changes}) == len(changes)
