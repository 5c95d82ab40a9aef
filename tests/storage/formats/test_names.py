"""Tables whose names show which way they run, that each cell is one allele, or that a column lists alleles."""

import numpy as np
import pytest

import genotype_files as files
from genotype_files import delimited, herd, read_back, save
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats.reading import read_source
from random_tables import HALVES, genotypes

LINES, SNPS = [f"L{number:03}" for number in range(1, 21)], [f"snp{number:04}" for number in range(1, 101)]
ALLELES = np.random.default_rng(0).choice(["AG", "CT", "AC", "GT"], len(SNPS))
FIRST, SECOND = np.array(list(map(list, ALLELES))).T


def inbred(missing=0.05):
    """The lines' (markers, samples) calls, as single bases."""
    counts = genotypes(np.random.default_rng(1), "pure lines", len(SNPS), len(LINES), missing)
    return np.select([counts == 0, counts == 2], [FIRST[:, None], SECOND[:, None]], "N")


def table(samples, markers, cells, *, in_rows=False, corner=None):
    rows = [[corner or ("sample" if in_rows else "marker"), *samples]]
    rows += [[marker, *own] for marker, own in zip(markers, cells, strict=True)]
    return {"path": ("g.txt", delimited(zip(*rows, strict=True) if in_rows else rows))}


@pytest.mark.parametrize("in_rows", [False, True])
@pytest.mark.parametrize("halves", HALVES)
def test_names_in_pairs_over_single_alleles_stop_a_reading(tmp_path, halves, in_rows):
    def paired(names):
        return [half.format(name) for name in names[: len(names) // 2] for half in halves.split()]

    for kind, samples, markers in [("samples", paired(LINES), SNPS), ("markers", LINES, paired(SNPS))]:
        written = table(samples, markers, inbred(), in_rows=in_rows)
        with pytest.raises(InputError, match=f"its {kind} come in pairs.*--whole-calls"):
            read_back(save(tmp_path, written))
        assert read_back(save(tmp_path, written, whole_calls=True))[0] == samples


def test_pairs_are_found_apart_and_under_a_coding_with_no_heterozygote(tmp_path):
    samples = [f"{line}_{half}" for half in "12" for line in LINES[:10]]
    written = table(samples, SNPS, np.where(inbred(0) == FIRST[:, None], "1", "2"))
    for options in ({}, {"coding": "1/2"}, {"calls": "1=0,2=2"}, {"call_columns": "2-"}):
        with pytest.raises(InputError, match="pairs, such as 'L001_1', 'L001_2'"):
            read_back(save(tmp_path, written, **options))


def test_replicates_with_whole_calls_and_two_families_are_no_pairs(tmp_path):
    replicates = [f"{line}_{number}" for line in LINES[:10] for number in "12"]
    assert read_back(save(tmp_path, table(replicates, SNPS, np.char.multiply(inbred(), 2))))[0] == replicates
    families = [f"L{family}{number:02}" for family in "12" for number in range(10)]
    assert read_back(save(tmp_path, table(families, SNPS, inbred())))[0] == families


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize(
    ("headings", "missing", "cause"),
    [
        (["Ancestral", "Derived"], 0, "differs from the next at every marker"),
        (["FAM", "HEX"], 0.05, "differs from the next at every marker"),
        (["Nt1"], 0.05, "has a base at every marker where the samples have gaps"),
        (["Favourable allele"], 0, "is named like the markers' alleles"),
    ],
)
def test_lists_of_alleles_are_not_taken_for_inbred_lines(tmp_path, headings, missing, cause, last):
    lists, calls = np.column_stack([FIRST, SECOND][: len(headings)]), inbred(missing)
    names = [*LINES, *headings] if last else [*headings, *LINES]
    cells = np.hstack([calls, lists] if last else [lists, calls])
    with pytest.raises(InputError, match=f"'{headings[0]}' would be read as calls, but {cause}") as refusal:
        read_back(save(tmp_path, table(names, SNPS, cells)))
    with_them, without = (part.split()[0] for part in str(refusal.value).split(" to ")[-2:])
    assert read_back(save(tmp_path, table(names, SNPS, cells), call_columns=with_them))[0] == names
    assert read_back(save(tmp_path, table(names, SNPS, cells), call_columns=without))[0] == LINES

    with pytest.raises(InputError, match=f"'{headings[0]}' would be read as a sample, but {cause}"):
        read_back(save(tmp_path, table(names, SNPS, cells, in_rows=True)))
    assert read_back(save(tmp_path, table(names, SNPS, cells, in_rows=True), coding="letters"))[0] == names


def test_parents_with_a_gap_or_a_plain_name_and_checks_in_a_full_table_are_samples(tmp_path):
    parents = np.column_stack([FIRST, SECOND])
    with_gaps = parents.copy()
    with_gaps[[3, 50], [0, 1]] = "N"
    for names, own, missing in [
        (["B73", "Mo17"], with_gaps, 0.05),
        (["Parent A", "P2"], parents, 0.05),
        (["Morex"], parents[:, :1], 0),
    ]:
        written = table([*names, *LINES], SNPS, np.hstack([own, inbred(missing)]))
        assert read_back(save(tmp_path, written))[0] == [*names, *LINES]


def test_a_flag_with_a_digit_in_its_heading_is_no_marker(tmp_path):
    counts = genotypes(np.random.default_rng(2), "F2", len(SNPS), len(LINES), 0)
    with pytest.raises(InputError, match="'FT_1' would be read as calls, but is headed unlike"):
        read_back(save(tmp_path, table(LINES, ["FT_1", *SNPS[1:]], [counts[0] % 2, *counts[1:]], in_rows=True)))
    assert read_back(save(tmp_path, table(LINES, ["Rht1", *SNPS[1:]], counts, in_rows=True)))[1][0][0] == "Rht1"


@pytest.mark.parametrize("in_rows", [False, True])
@pytest.mark.parametrize(
    ("sample", "marker", "clear"),
    [("L", "snp", True), ("", "rs", True), ("animal_", "k", True), ("L", "k", False), ("snp", "rs", False)],
)
def test_names_on_one_side_tell_which_way_a_table_runs(tmp_path, sample, marker, clear, in_rows):
    samples, markers = [f"{sample}{n}" for n in range(11, 31)], [f"{marker}{n}" for n in range(100)]
    source = save(tmp_path, table(samples, markers, inbred(), in_rows=in_rows, corner="id"))
    if clear:
        assert read_back(source)[0] == samples
    else:
        with pytest.raises(InputError, match="cannot tell whether its rows are samples or markers"):
            read_back(source)


def test_a_row_of_chromosomes_among_numbers_may_be_a_sample(tmp_path):
    written = {"path": ("g.csv", "id,k1,k2,k3\n,1,1,2\nelm,1,2,3\nfir,3,3,1\n")}
    with pytest.raises(InputError, match=r"line 2: may give R/qtl's chromosomes.*--format"):
        read_back(save(tmp_path, written))
    assert read_back(save(tmp_path, written, format="rqtl"))[::2] == (["elm", "fir"], [[0, 2], [1, 2], [2, 0]])


def test_a_haploid_call_from_bcftools_is_no_heterozygote(tmp_path):
    with pytest.raises(InputError, match=r"'1', among calls such as '0/1', may be a haploid call.*--calls"):
        read_back(save(tmp_path, files.bcftools_query(herd(), ("0/0", "0/1", "1", "."))))


def test_a_count_for_each_marker_is_not_taken_for_a_sample_in_silence(tmp_path):
    rng = np.random.default_rng(0)
    cells = rng.binomial(2, rng.uniform(0.2, 0.8, (len(SNPS), 1)), (len(SNPS), 1 + len(LINES))).astype("U2")
    names = ["Mendel errors", *LINES]
    assert "unlike the others: 'Mendel errors'" in str(read_source(save(tmp_path, table(names, SNPS, cells))).notes)
    cells[:, 1:][rng.random((len(SNPS), len(LINES))) < 0.15] = "NA"
    with pytest.raises(InputError, match="'Mendel errors' would be read as calls, but has a number at every marker"):
        read_source(save(tmp_path, table(names, SNPS, cells)))
