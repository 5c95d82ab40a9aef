import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from imputesweep.storage.alignment.checks import check_alignment, describe_alignment
from imputesweep.storage.alignment.markers import COMPLEMENT, Verdict, align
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


def test_with_mixed_strands_an_ambiguous_marker_is_used_only_if_its_frequency_tells():
    population = markers("a 1 1 A/G", "b 1 2 A/G", "c 1 3 A/T .1", "d 1 4 A/T .1", "e 1 5 C/G .45")
    targets = markers("a 1 1 A/G", "b 1 2 T/C", "c 1 3 A/T .15", "d 1 4 A/T .85", "e 1 5 C/G .4")
    alignment = align(targets, population)
    assert outcomes(alignment) == ["SAME", "FLIPPED", "SAME", "FLIPPED", "UNKNOWN_STRAND"]
    assert alignment.recode.tolist() == [False, False, False, True, False]
    assert alignment.match[-1] == -1


@given(st.lists(st.tuples(st.permutations("ACGT"), st.booleans(), st.booleans(), st.integers(0, 100)), min_size=1))
def test_among_mixed_strands_no_marker_is_recoded_wrongly(draws):
    ours, theirs = ["a 1 1 A/G", "b 1 2 A/G"], ["a 1 1 A/G", "b 1 2 T/C"]
    for i, (bases, swap, flip, percent) in enumerate(draws, 3):
        alleles = [COMPLEMENT[base] if flip else base for base in bases[:2]][:: -1 if swap else 1]
        ours.append(f"k{i} 1 {i} {bases[0]}/{bases[1]} {percent / 100}")
        theirs.append(f"k{i} 1 {i} {'/'.join(alleles)} {abs(swap - percent / 100)}")
    alignment = align(markers(*theirs), markers(*ours))
    used = alignment.match[2:] >= 0
    assert (alignment.recode[2:] == [swap for _, swap, _, _ in draws])[used].all()
    assert alignment.ambiguous[2:][~used].all()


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
        describe_alignment(targets, population, alignment, own=False)
    told = "\n".join(said)
    assert "'chr01' to '1'" in told
    assert "1 marker not used for having another position" in told


@pytest.mark.parametrize(
    ("targets", "cause"),
    [
        (["a 1 2 A/G", "b 1 3 A/G", "c 1 14 A/G", "d 1 15 A/G", "e 1 16 A/G", "f 1 17 A/G"], "another assembly"),
        (["a NC_1 1 A/G", "b NC_1 2 A/G"], "'a' is at NC_1:1 here and at 1:1 there"),
        (["a 1 1 A/B", "b 1 2 A/B", "c 1 3 A/.", "d 1 4 A/."], "A/B or numbers cannot be aligned"),
        (["x 2 1 A/G", "y 2 2 A/G"], "no chromosome shares 2 markers"),
    ],
)
def test_targets_that_match_only_by_chance_are_refused(targets, cause):
    population = markers(*(f"{name} 1 {i} A/G" for i, name in enumerate("abcdef", 1)))
    with pytest.raises(InputError, match=cause):
        check_alignment(markers(*targets), population, align(markers(*targets), population))


def test_unnamed_alleles_that_are_counted_the_other_way_are_warned_of():
    population, targets = markers("a 1 1 A/B .1", "b 1 2 A/B .1"), markers("a 1 1 A/B .1", "b 1 2 A/B .9")
    with heard() as said:
        describe_alignment(targets, population, align(targets, population), own=False)
    told = "\n".join(said)
    assert "2 markers with the alleles A/B" in told
    assert "1 marker whose commoner allele is rare in the population, so it may be misnamed: '1:2'" in told
