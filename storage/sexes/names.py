"""What chromosomes' names hint at."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..genotypes import FEMALE, MALE, UNPLACED
from ..metadata.genetic_maps import bare_name

# PLINK numbers the X after the autosomes, and then the Y, the pseudoautosomal region and the mitochondrial genome.
# These are the X of pigs, mice, rats, rabbits, humans, buffaloes, sheep, cattle and goats, horses, and dogs.
USUAL_NUMBERS = (19, 20, 21, 22, 23, 25, 27, 30, 32, 39)
HUMAN_NUMBER = 23
LAST_NUMBERS = 5  # PLINK's four, and one for markers with no place


@dataclass(frozen=True)
class Hints:
    """The chromosomes that may be other than autosomes, by their names."""

    x: list[str]
    y: list[str]
    mitochondrial: list[str]
    numbered: dict[str, int]  # the last few, in rising order
    autosomes: list[str]  # all others
    has_roman_ten: bool  # X is among other Roman numerals
    hemizygous_sex: int

    @property
    def is_empty(self) -> bool:
        """Whether all chromosomes are named as autosomes."""
        return not (self.x or self.y or self.mitochondrial or self.numbered)


def read_hints(chromosomes: Iterable[str]) -> Hints:
    """Sort chromosomes by their names.

    >>> hints = read_hints(["chr1", "chr30", "chrZ"])
    >>> hints.x, hints.numbered, hints.autosomes
    (['chrZ'], {'chr30': 30}, ['chr1'])
    """
    bare = {name: bare_name(name) for name in chromosomes if name != UNPLACED}

    def named(*spellings: str) -> list[str]:
        return [name for name, short in bare.items() if short in spellings]

    x, y, mitochondrial = named("x", "z"), named("y", "w"), named("mt", "m", "mito")
    has_roman_ten = bool(named("x") and named("vii", "viii", "ix", "xi", "xii"))
    numbers = sorted((int(short), name) for name, short in bare.items() if short.isdecimal())
    numbered = {name: number for number, name in numbers[-LAST_NUMBERS:] if number >= min(USUAL_NUMBERS)}
    hinted = {*x, *y, *mitochondrial, *numbered, *named("xy", "par", "par1", "par2")}
    autosomes = [name for name in bare if name not in hinted]
    return Hints(x, y, mitochondrial, numbered, autosomes, has_roman_ten, FEMALE if named("z", "w") else MALE)
