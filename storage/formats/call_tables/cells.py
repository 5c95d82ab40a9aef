"""What a table's cell or heading may be, before it is known which columns hold calls."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from ...genotypes import MISSING
from ...tables.headers import MARKER_WORDS, NAME_WORDS, PLACE_WORDS, SAMPLE_WORDS, word
from ..hapmap import DESCRIPTIONS
from ..source import Source
from .codings import GT, as_number, is_missing, listed_copies
from .spellings import NotACall, letter_call

Kind = Literal["number", "letter", "missing", "other"]

POSITION_IN_NAME = re.compile(r"(?:S(?=\d)|(?=[Cc]hr))([^_:\s]+)[_:](\d{1,12})|([^:\s]+):(\d{1,12})", re.ASCII)
ALLELE_WORDS = ("alleles", "allele", "refalt", "snpalleles")
ALLELE_HEADING = re.compile(
    r"(ref|reference|alt|alternate|major|minor|effect|other|ordered)?alleles?([12abxy]|count|freq.*)?"
)
ALLELE_PAIRS = (("ref", "alt"), ("counted", "alt"), ("major", "minor"))
REMARKS = ("note", "notes", "comment", "comments", "remark", "remarks")
TOTALS = frozenset(["total", "totals", "sum", "mean", "average"])  # the last rows of a spreadsheet

# Headings of annotation, as `word` spells them. No marker has a name like these...
SAMPLE_FACTS = frozenset(
    ["fid", "pat", "mat", "father", "mother", "sire", "dam", "sex", "phenotype", "family", "pop", "population",
     "group", "batch", "plate", "well", "rep", "block", "generation", "status", *REMARKS]
)  # fmt: skip
ABOUT_SAMPLES = SAMPLE_FACTS | {*SAMPLE_WORDS, *NAME_WORDS}
# ...and no sample a name like these...
MARKER_FACTS = frozenset([*ALLELE_WORDS, "strand", "maf", "callrate", "nmiss", *REMARKS])
# ...but a sample may well be called "Major", "Ref" or "LG".
ABOUT_MARKERS = MARKER_FACTS | {
    *MARKER_WORDS, *NAME_WORDS, *PLACE_WORDS, *DESCRIPTIONS, "ref", "alt", "counted", "major", "minor", "qual",
    "filter", "index", "missing", "het", "pic", "info", "format",
}  # fmt: skip


def cell_kind(cell: str, source: Source, *, among_letters: bool = False) -> Kind:
    """Tell what sort of call a cell could be. A spelling that the option `calls` lists counts as a number."""
    if (copies := listed_copies(cell, source)) is not None:
        return "missing" if copies == MISSING else "number"
    if is_missing(cell, source) or (among_letters and cell in ("0", "00", "0/0")):
        return "missing"
    if source.calls:
        return "other"
    if GT.fullmatch(cell):
        return "number"
    if (value := as_number(cell)) is not None:
        return "number" if -1 <= value <= 8 else "other"  # dosages too, so that they are refused by name
    try:
        letter_call(cell)
    except NotACall:
        return "letter" if re.fullmatch("[ABCGT/]{3,15}", cell) else "other"  # and polyploids
    return "letter"


def marker_facts(headings: Sequence[str]) -> set[str]:
    """Pick the headings that surely describe markers, and give them as `word` spells them."""
    uses = Counter(map(word, headings))
    words = set(uses)
    facts = {spelled for spelled in words if spelled in MARKER_FACTS or ALLELE_HEADING.fullmatch(spelled)}
    for pair in ALLELE_PAIRS:
        if all(uses[heading] == 1 for heading in pair):
            facts.update(pair)
    if len(hapmap := words.intersection(DESCRIPTIONS)) > 3:
        facts.update(hapmap)
    return facts
