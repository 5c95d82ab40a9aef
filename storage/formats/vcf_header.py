"""The `##` lines of a VCF's header: what they define, and the names under which a file's own fields pass through."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Kind = Literal["INFO", "FORMAT"]

GIVEN = "GIVEN_"  # before the key of a field of the targets that the output has one of its own for
OF_REF = "REF_"  # before the key of a value for ALT, where that allele has become REF

_STRUCTURED = re.compile(r"##([^=]+)=<(.*)>\s*$")
_PAIR = re.compile(r'([^=,\s]+)=("(?:[^"\\]|\\.)*"|[^,]*)')

# The Numbers that the VCF specification reserves, for files that do not declare them.
RESERVED: dict[Kind, dict[str, str]] = {
    "INFO": {"AC": "A", "AF": "A", "AD": "R", "ADF": "R", "ADR": "R"},
    "FORMAT": {"DS": "A", "AD": "R", "ADF": "R", "ADR": "R", "GL": "G", "GP": "G", "PL": "G"},
}


@dataclass(frozen=True)
class Definition:
    """A header line such as `##INFO=<ID=DP,Number=1>`. The values are as written, with their quotes."""

    kind: str
    values: dict[str, str]

    @property
    def id(self) -> str:
        """The name of what is defined."""
        return self.values.get("ID", "")

    def changed(self, **values: str) -> "Definition":
        """Return the definition with these values set."""
        return Definition(self.kind, self.values | values)

    def __str__(self) -> str:
        return f"##{self.kind}=<{','.join(f'{key}={value}' for key, value in self.values.items())}>"


def definition(line: str) -> Definition | None:
    """Take a header line apart. None for one that is free text.

    >>> definition('##FILTER=<ID=q10,Description="Low, or worse">').values
    {'ID': 'q10', 'Description': '"Low, or worse"'}
    """
    found = _STRUCTURED.match(line)
    if not found or not (values := dict(_PAIR.findall(found[2]))):
        return None
    return Definition(found[1], values)


def definitions(lines: Iterable[str], kind: str) -> list[Definition]:
    """List the definitions of one kind, such as "contig"."""
    return [found for line in lines if line.startswith(f"##{kind}=") and (found := definition(line))]


def given_key(key: str) -> str:
    """Return the key that a field had before it passed through an imputation, or several.

    >>> given_key("GIVEN_GIVEN_DS")
    'DS'
    """
    while key.startswith(GIVEN):
        key = key.removeprefix(GIVEN)
    return key


def allele_numbers(lines: Iterable[str], kind: Kind) -> dict[str, str]:
    """Find the fields that have a value for each ALT allele (A), each allele (R) or each genotype (G)."""
    numbers = {}
    for field in definitions(lines, kind):
        number = field.values.get("Number", ".")
        if number == ".":  # as AD and PL were declared before VCF had R and G
            number = RESERVED[kind].get(given_key(field.id), ".")
        if number in ("A", "R", "G"):
            numbers.setdefault(field.id, number)
    return numbers
