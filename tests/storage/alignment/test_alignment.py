import numpy as np
import pytest

from imputesweep.storage.alignment.checks import check_alignment, describe_alignment
from imputesweep.storage.alignment.markers import Verdict, align
from imputesweep.storage.alignment.verifying import Verification
from imputesweep.storage.errors import InputError
from imputesweep.storage.formats.source import new_block
from support import heard


def markers(*lines):
    """Each line is "name chromosome position REF/ALT [frequency of ALT]", with "." for nothing."""
    rows = [["" if cell == "." else cell for cell in [*line.split(), "0.5"][:5]] for line in lines]
    name, chromosome, position, alleles, frequency = zip(*rows, strict=True)
    return new_block(
        name,
        chromosome,
        np.array(position, np.int64),
        [tuple(pair.replace(".", "").split("/")) for pair in alleles],
        np.empty((len(rows), 0, 2), np.int8),
        variant_AC=np.rint(200 * np.array(frequency, float)).astype(np.int64),
        variant_AN=np.full(len(rows), 200),
    )


def outcomes(alignment):
    return [Verdict(outcome).name for outcome in alignment.verdict]


@pytest.mark.parametrize(
    ("theirs", "ours", "outcome", "recode", "written"),
    [
        ("A/G", "A/G", "SAME", False, "A/G"),
        ("a/g", "A/G", "SAME", False, "A/G"),
        ("G/A", "A/G", "SWAPPED", True, "A/G"),
        ("T/C", "A/G", "FLIPPED", False, "A/G"),
        ("C/T", "A/G", "FLIPPED", True, "A/G"),
        ("T/A", "A/T", "SWAPPED", True, "A/T"),
        ("A/.", "A/G", "SAME", False, "A/G"),
        ("G/.", "A/G", "SWAPPED", True, "A/G"),
        ("./A", "A/.", "SWAPPED", True, "A/"),
        ("G/A", "A/.", "SWAPPED", True, "A/G"),
        ("AT/A", "A/AT", "SWAPPED", True, "A/AT"),
        ("A/C", "A/G", "OTHER_ALLELES", False, "A/C"),
        ("C/.", "A/G", "OTHER_ALLELES", False, "C/"),  # no other marker is flipped, so C is a third allele
        ("./.", "A/G", "OTHER_ALLELES", False, "/"),
        ("A/G/T", "A/G", "MULTIALLELIC", False, "A/G/T"),
    ],
)
def test_each_way_that_alleles_can_differ(theirs, ours, outcome, recode, written):
    alignment = align(markers(f"k 1 10 {theirs}"), markers(f"k 1 10 {ours}"))
    assert (outcomes(alignment), alignment.recode[0], "/".join(alignment.alleles[0])) == ([outcome], recode, written)


def test_probes_that_share_a_site_pair_by_name_and_then_by_alleles():
    population = markers("p 1 5 A/G", "q 1 5 A/G", "r 1 5 A/C")
    targets = markers("x 1 5 C/A", "q 1 5 A/G", "y 1 5 A/G", "z 1 5 A/G")
    alignment = align(targets, population)
    assert alignment.match.tolist() == [2, 1, 0, -1]
    assert outcomes(alignment)[-1] == "UNMATCHED"


def test_names_match_only_where_a_position_is_lacking():
    population = markers("a 1 1 A/G", "b 1 2 A/G", "c 1 3 A/G", "d unplaced 0 A/G")
    targets = markers("other chr01 1 A/G", "b . 0 A/G", "c chr01 9 A/G", "d 7 7 A/G")
    alignment = align(targets, population)
    assert alignment.match.tolist() == [0, 1, -1, 3]
    assert alignment.chromosome.tolist() == ["1", "1", "1", "unplaced"]
    with heard() as said:
        describe_alignment(targets, population, Verification(alignment), own=False)
    told = "\n".join(said)
    assert "'chr01' to '1'" in told
    assert "1 marker not used for having another position" in told


@pytest.mark.parametrize(
    ("targets", "cause"),
    [
        (["a 1 2 A/G", "b 1 3 A/G", "c 1 14 A/G", "d 1 15 A/G", "e 1 16 A/G", "f 1 17 A/G"], "another assembly"),
        (["a NC_1 1 A/G", "b NC_1 2 A/G"], "'a' is at NC_1:1 here and at 1:1 there"),
        (["a 1 1 A/C", "b 1 2 I/D", "c 1 3 A/.", "d 1 4 A/."], "2 markers have other alleles"),
        (["x 2 1 A/G", "y 2 2 A/G"], "no chromosome shares 2 markers"),
    ],
)
def test_targets_that_match_only_by_chance_are_refused(targets, cause):
    population = markers(*(f"{name} 1 {i} A/G" for i, name in enumerate("abcdef", 1)))
    with pytest.raises(InputError, match=cause):
        check_alignment(markers(*targets), population, align(markers(*targets), population))


def sites(chromosome, positions, name="m"):
    return [f"{name}{position} {chromosome} {position} A/G" for position in positions]


@pytest.mark.parametrize(("theirs", "ours"), [("23", "X"), ("chrX", "30"), ("26", "chrM"), ("MT", "chrM"), ("39", "Z")])
@pytest.mark.parametrize("name", ["m", "other"])
def test_plinks_number_is_matched_with_the_letter_where_the_markers_show_it(theirs, ours, name):
    population = markers(*sites("1", [1, 2]), *sites(ours, [11, 12, 13, 14]), *sites("Y", [21, 22, 23]))
    alignment = align(markers(*sites("1", [1, 2]), *sites(theirs, [11, 12, 13, 15], name)), population)
    assert alignment.match.tolist() == [0, 1, 2, 3, 4, -1]
    assert alignment.chromosome[2:].tolist() == [ours] * 4


def test_an_autosome_is_not_taken_for_x():
    population = markers(*sites("23", [1, 2]), *sites("24", [11, 12, 13]), *sites("X", [11, 12, 13], "x"))
    assert align(markers(*sites("24", [11, 12, 13])), population).match.tolist() == [2, 3, 4]
    without = markers(*sites("23", [1, 2]), *sites("X", range(13, 40), "x"))
    assert align(markers(*sites("24", range(1, 14))), without).chromosome.tolist() == ["24"] * 13


@pytest.mark.parametrize(("x", "xy"), [("23", "25"), ("X", "XY"), ("X", "PAR1")])
def test_pseudoautosomal_markers_match_those_of_x_in_both_directions(x, xy):
    whole = markers(*sites("1", [1, 2]), *sites("X", [11, 12, 13, 14]))
    split = markers(*sites("1", [1, 2]), *sites(xy, [11, 12]), *sites(x, [13, 14]))
    assert align(split, whole).match.tolist() == align(whole, split).match.tolist() == list(range(6))
