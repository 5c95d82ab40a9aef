"""Users' names in a VCF: how those that it cannot hold are written, and how they are read back."""

import re
from collections.abc import Sequence
from functools import lru_cache
from urllib.parse import quote, unquote

from .vcf_header import definitions

# What would end a field, or be taken for structure, in each place where users' text goes.
NOT_IN_SAMPLE = re.compile(r"[\x00-\x1f]")
NOT_IN_QUOTES = re.compile(r'[\x00-\x1f"\\]')
NOT_IN_ID = re.compile(r"[\x00-\x20]")
NOT_IN_NAME = re.compile(r"""[\x00-\x20,;="'`\\<>()\[\]{}]|^[#*]""")

# The key of INFO that keeps the names of alleles that have stand-ins. Its line also marks a file as ours.
ALLELES = "ALLELES"
ALLELES_LINE = (
    f'##INFO=<ID={ALLELES},Number=R,Type=String,Description="The names that REF and ALT stand for, percent-encoded">'
)
STAND_IN_LINE = f'##ALT=<ID=ALLELE,Description="An allele that is not named by its bases; see INFO/{ALLELES}">'

_BASES = re.compile(r"[ACGTN]+", re.IGNORECASE | re.ASCII)
# plink2 refuses an ALT with any character up to the comma, but for the asterisk.
_SYMBOL = r"<[^\x00-\x29+,<>]+>"
_BREAKEND = r"[ACGTN]*[][][^][\x00-\x29+,]+:\d+[][][ACGTN]*|\.[ACGTN]+|[ACGTN]+\."
_OTHER_ALT = re.compile(rf"\*|{_SYMBOL}|{_BREAKEND}")

# The columns of a sample that the header holds: its line, and the key there.
SAMPLE_KEYS = {
    "sex": ("SAMPLE", "Sex"),
    "family": ("SAMPLE", "Family"),
    "father": ("PEDIGREE", "Father"),
    "mother": ("PEDIGREE", "Mother"),
}


def escaped(text: str, unsafe: re.Pattern[str] = NOT_IN_NAME) -> str:
    """Percent-encode where need be, as VCF 4.3 has it.

    >>> escaped("LG 1,a")
    'LG%201%2Ca'
    """
    return unsafe.sub(lambda match: quote(match[0], safe=""), text)


def unescaped(text: str, unsafe: re.Pattern[str] = NOT_IN_NAME) -> str:
    """Undo `escaped`. Text that it cannot have made stays as it is.

    >>> unescaped("LG%201"), unescaped("top%41")
    ('LG 1', 'top%41')
    """
    if "%" not in text:
        return text
    plain = unquote(text)
    return plain if escaped(plain, unsafe) == text else text


@lru_cache(maxsize=4096)
def vcf_alleles(names: tuple[str, ...]) -> tuple[str, ...]:
    """Give valid and distinct REF and ALT alleles for these names, of which "" is unknown.

    >>> vcf_alleles(("a", "g")), vcf_alleles(("D", "I")), vcf_alleles(("G", "G"))
    (('A', 'G'), ('N', '<ALLELE:I>'), ('G', '<ALLELE:G>'))
    """
    reference, *others = names
    written = [reference.upper() if _BASES.fullmatch(reference) else "N"]
    for name in others:
        allele = name.upper() if _BASES.fullmatch(name) else name or "<*>"
        if allele in written or not (_BASES.fullmatch(allele) or _OTHER_ALT.fullmatch(allele)):
            allele = stand_in(name or ".", written)
        written.append(allele)
    return tuple(written)


def stand_in(name: str, taken: Sequence[str]) -> str:
    """Make a symbolic allele. It shows the name, so that other programs never take two alleles for the same."""
    shown = quote(name, safe="").replace("%", "_")
    return f"<ALLELE:{shown}>" if f"<ALLELE:{shown}>" not in taken else f"<ALLELE:{shown}:{len(taken)}>"


def _encoded(name: str) -> str:
    return "%2E" if name == "." else quote(name, safe="+") or "."


def alleles_entry(names: Sequence[str]) -> str:
    """Write the value of ALLELES."""
    return ",".join(map(_encoded, names))


def named_alleles(written: tuple[str, ...], entry: str) -> tuple[str, ...] | None:
    """Read the value of ALLELES. None if it no longer fits the record, as after another program changed its alleles."""
    names = tuple("" if name == "." else unquote(name) for name in entry.split(","))
    return names if vcf_alleles(names) == written else None


def sample_columns(header_lines: Sequence[str], samples: Sequence[str]) -> dict[str, list[str]]:
    """Read the samples' sex, family and parents from a header. `samples` are spelled as its last line has them."""
    described: dict[tuple[str, str], dict[str, str]] = {}
    for kind in ("SAMPLE", "PEDIGREE"):
        for line in definitions(header_lines, kind):
            values = {key.casefold(): unescaped(value.strip('"')) for key, value in line.values.items()}
            name = values.get("id") or values.get("child", "")  # the latter is VCF 4.2's
            described[kind, escaped(name, NOT_IN_SAMPLE)] = values
    if not described:
        return {}
    columns = {
        heading: [described.get((kind, sample), {}).get(key.casefold(), "") for sample in samples]
        for heading, (kind, key) in SAMPLE_KEYS.items()
    }
    return {heading: values for heading, values in columns.items() if any(values)}
