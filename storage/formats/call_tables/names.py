"""What the names along one side of a table say about it."""

import re
from collections import Counter
from collections.abc import Sequence

from .cells import POSITION_IN_NAME

# "rs" is in lower case only, since lines are often numbered after capital initials.
MARKER_NAME = re.compile(
    r"(?:rs|(?i:w?snp|marker|mrk|locus|probe|AX|Affx|BovineHD|Hapmap|ARS.BFGL.[A-Z]+|OAR|SCRI.RS|PZ[A-E]))[-_. ]?\d.*"
)
SAMPLE_NAME = re.compile(
    r"(?:sample|ind|indiv|individual|animal|line|plant|acc|accession|RIL)[-_. ]?\d.*", re.IGNORECASE
)
JUDGED = 1000  # pairs of names
FEWEST_ALIKE = 3  # names, to make a pattern
MOSTLY = 0.8  # of the names


def are_markers(names: Sequence[str]) -> bool:
    """Tell whether most names are like those of markers: "snp12", "rs4988235" or "S1_778962"."""
    alike = sum(bool(MARKER_NAME.fullmatch(name) or POSITION_IN_NAME.fullmatch(name)) for name in names)
    return alike > len(names) / 2


def are_samples(names: Sequence[str]) -> bool:
    """Tell whether most names are like those of samples: "sample12" or "RIL_7"."""
    return sum(bool(SAMPLE_NAME.fullmatch(name)) for name in names) > len(names) / 2


def out_of_pattern(names: Sequence[str]) -> list[bool]:
    """Tell for each name whether it stands apart from those that differ from each other only in their numbers.

    >>> out_of_pattern(["allele0", "allele1", "L8", "L9", "L10"])
    [True, True, False, False, False]
    """
    patterns = [re.sub(r"\d+", "0", name) for name in names]
    uses = Counter(patterns)
    return [uses[pattern] < FEWEST_ALIKE for pattern in patterns]


def first_pair(names: Sequence[str]) -> tuple[str, str] | None:
    """Give the first two names that belong together, if most names come in pairs that differ in the same way.

    The two of a pair are neighbours, or else all first ones come before all second ones.

    >>> first_pair(["k1a", "k1b", "k2a", "k2b"]), first_pair(["k1", "k2", "k3", "k4"])
    (('k1a', 'k1b'), None)
    """
    for step in (1, len(names) // 2):
        pairs = list(zip(names[:JUDGED], names[step:], strict=False))
        # Lines 101, 102, 201 and 202 are two families, so names that lie apart must differ at their ends.
        differences = [_difference(first, second, at_end=step > 1) for first, second in pairs]
        possible = len(pairs) if step > 1 else (len(pairs) + 1) // 2
        for commonest, count in Counter(filter(None, differences)).most_common(1):
            if count >= max(2, MOSTLY * possible):
                return pairs[differences.index(commonest)]
    return None


def _difference(first: str, second: str, *, at_end: bool) -> tuple[str, str] | None:
    """Give what is left of two names without the beginning and the end that they share; None if they share neither."""
    start = _shared(first, second)
    first, second = first[start:], second[start:]
    end = 0 if at_end else _shared(first[::-1], second[::-1])
    if not (start or end):
        return None
    first, second = first[: len(first) - end], second[: len(second) - end]
    if not end and {first, second} <= set("ACGT"):  # adegenet heads a column with the allele that it counts
        return "base", "base"
    return first, second


def _shared(first: str, second: str) -> int:
    """Count the characters with which both names begin."""
    shorter = min(len(first), len(second))
    return next((index for index in range(shorter) if first[index] != second[index]), shorter)
