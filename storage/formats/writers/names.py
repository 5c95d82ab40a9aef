"""Names and positions for the formats that have stricter rules for them than VCF."""

import re
from collections.abc import Sequence

import numpy as np

from ...errors import InputError
from ...genotypes import UNPLACED, Genotypes
from ...messages import counted, log, quoted, some

LAST_POSITION = 2**31 - 2  # that PLINK and BCF can hold

_NOT_IN_WORD = re.compile(r'[\s\x00-\x1f"]|^#')


def as_word(name: str) -> str:
    """Make a name fit for columns that are parted by white space.

    >>> as_word("B73 x Mo17"), as_word("#5")
    ('B73_x_Mo17', '_5')
    """
    return _NOT_IN_WORD.sub("_", name)


def as_words(names: Sequence[str], noun: str, title: str) -> list[str]:
    """Apply `as_word`, and tell the user of the names that changed. `title` is the format's."""
    words = list(map(as_word, names))
    if changed := list(dict.fromkeys(name for name, word in zip(names, words, strict=True) if name != word)):
        log.warning(
            f"{title} cannot hold spaces, quotes or a leading # in a name, "
            f"so those became _ for {counted(len(changed), noun)}: {some(changed)}."
        )
    return words


def check_words(names: Sequence[str], noun: str, title: str) -> None:
    """Refuse different names that `as_word` would make the same."""
    first: dict[str, str] = {}
    for name in names:
        if (other := first.setdefault(as_word(name), name)) != name:
            raise InputError(
                f"{title} cannot hold spaces in a name, and without them the {noun}s {quoted(other)} and "
                f"{quoted(name)} would both be {quoted(as_word(name))}; rename one, or choose another format"
            )


def check_positions(markers: Genotypes, title: str) -> None:
    """Refuse a position that does not fit in 32 bits."""
    if markers.variant_position.max(initial=0) > LAST_POSITION:
        last = int(markers.variant_position.argmax())
        raise InputError(
            f"{title} cannot hold positions past {LAST_POSITION:,}, and chromosome "
            f"{quoted(markers.variant_chromosome[last])} has {markers.variant_position[last]:,}; choose another format"
        )


def chromosome_names(markers: Genotypes) -> list[str]:
    """Give each marker's chromosome, with PLINK's 0 for none."""
    return np.where(markers.variant_chromosome == UNPLACED, "0", markers.variant_chromosome).tolist()


def unique_names(names: Sequence[str], markers: Genotypes, title: str) -> list[str]:
    """Give each marker a name of its own: its place if it has none, and a number if an earlier one has the same."""
    places = zip(markers.variant_chromosome.tolist(), markers.variant_position.tolist(), strict=True)
    wanted = [
        name or (as_word(f"{chromosome}:{position}") if position else f"marker{number}")
        for number, (name, (chromosome, position)) in enumerate(zip(names, places, strict=True), 1)
    ]
    taken, uses, unique = set(wanted), dict[str, int](), []
    for name in wanted:
        number = uses.get(name, 0) + 1
        while number > 1 and f"{name}_{number}" in taken:
            number += 1
        uses[name] = number
        unique.append(f"{name}_{number}" if number > 1 else name)
        taken.add(unique[-1])
    if changed := [new for old, new in zip(names, unique, strict=True) if old != new]:
        log.warning(f"{title} needs a name of its own for each marker, so {len(changed):,} got one: {some(changed)}.")
    return unique
