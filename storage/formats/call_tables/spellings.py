"""Genotypes written as text: what each spelling means, and a spool of them that can be read marker by marker."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...disk.spool import Spool
from ...errors import InputError
from ...genotypes import MISSING, Genotypes
from ...messages import counted, quoted, some
from ...tables.missing import NO_GENOTYPE
from ..source import Places, new_block, option, spans

Spelt = TypeVar("Spelt")
Meaning = TypeVar("Meaning")
AllelePair = tuple[str, str]  # "" for an unknown allele
Decoded = tuple[Sequence[tuple[str, ...]], NDArray[np.signedinteger]]  # a block's alleles and genotype
Decoder = Callable[[slice, NDArray[np.uint16]], Decoded]  # from a span of markers and their (markers, samples) codes

NO_CALL: AllelePair = ("", "")
HETEROZYGOUS: AllelePair = ("?", "?")  # of whichever two alleles the marker has
WATER = "NTC"  # a no-template control, as KASP results mark one
IUPAC = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC", "0": "+-"}
ALLELE = re.compile(r"[ACGT]+|[BDIN+.?-]|INS|DEL")
MAX_SPELLINGS = 2**16
REMEDIES = (
    f"in a table, {option('calls')} says what each spelling means, --missing names a mark for missing calls, "
    "and --call-columns leaves out annotation"
)


class NotACall(Exception):
    """A cell is no genotype. The message says why, and follows the cell in a sentence."""


def letter_call(cell: str) -> AllelePair:
    """Read "AG", "A/G", "A / G", "R", "A" or "H"."""
    text = cell.upper()
    if text in NO_GENOTYPE or text in ("00", "0/0"):
        return NO_CALL
    if text == "H":
        return HETEROZYGOUS
    parts = re.split(r"\s*[/|:_]\s*|\s+", text)
    if len(parts) == 1:
        parts = list(IUPAC.get(text, text * 2 if len(text) == 1 else text))
    if not all(map(ALLELE.fullmatch, parts)) or (len(parts) > 2 and not "".join(parts).isalpha()):
        raise NotACall(f"is not a genotype; {REMEDIES}")
    if len(parts) > 2:
        raise NotACall(f"has more than two alleles; polyploids are not supported; {REMEDIES}")
    first, second = ("" if part in "N.?" else part for part in parts)
    return first, second


class Style(NamedTuple):
    """How a letter call is written, whatever its alleles."""

    heterozygous: bool
    written: str  # "x", "xx", or "x/x" with the cell's own separator


@lru_cache(maxsize=4096)
def style_of(cell: str) -> Style | None:
    """Tell how a letter call is written; None for a missing call or any other cell."""
    try:
        call = letter_call(cell)
    except NotACall:
        return None
    if not all(allele.strip("-+") for allele in call):
        return None
    separator = re.search(r"[/|:_ ]", cell.replace(" / ", "/"))
    written = f"x{separator[0]}x" if separator else "x" * min(len(cell), 2)
    return Style(call == HETEROZYGOUS or call[0] != call[1], written)


class Spellings(dict[Spelt, int], Generic[Spelt, Meaning]):
    """The code of each spelling, numbered as it is met. A file has few, so each is parsed only once."""

    def __init__(self, parse: Callable[[Spelt], Meaning]) -> None:
        self.parse = parse
        self.meanings: list[Meaning] = []

    def __missing__(self, cell: Spelt) -> int:
        if len(self) == MAX_SPELLINGS:
            raise NotACall(f"is past the limit of {MAX_SPELLINGS:,} different genotypes in a file")
        self.meanings.append(self.parse(cell))
        self[cell] = len(self)
        return self[cell]

    def codes(self, cells: Sequence[Spelt], place: Callable[[int], str]) -> NDArray[np.uint16]:
        """Give the code of each cell. For a message, `place` says where the cell with a given index is."""
        try:
            return np.fromiter(map(self.__getitem__, cells), np.uint16, len(cells))
        except NotACall as cause:
            index = next(index for index, cell in enumerate(cells) if cell not in self)
            cell = cells[index]
            raise InputError(
                f"{place(index)}: {quoted(' '.join(cell) if isinstance(cell, tuple) else str(cell))} {cause}"
            ) from None


def new_spool(width: int) -> Spool:
    """Make a spool for rows of the codes that `Spellings` gives."""
    return Spool(width, np.uint16)


def by_marker(spool: Spool, *, samples_in_rows: bool) -> Iterator[tuple[slice, NDArray[np.uint16]]]:
    """Go through a spool in spans of markers, each with its (markers, samples) codes."""
    if samples_in_rows:
        return ((span, spool.columns(span)) for span in spans(spool.width, spool.height))
    return ((span, spool.rows(np.arange(span.start, span.stop))) for span in spans(spool.height, spool.width))


def text_blocks(
    codes: Iterable[tuple[slice, NDArray[np.uint16]]],
    decode: Decoder,
    names: Sequence[str],
    places: Places | None = None,
) -> Iterator[Genotypes]:
    """Decode the spans that `by_marker` gives. Without `places`, the markers have no positions."""
    chromosome, position = places or ([""] * len(names), np.zeros(len(names), np.int64))
    for span, block in codes:
        yield new_block(names[span], chromosome[span], position[span], *decode(span, block))


def letter_decoder(
    calls: Sequence[AllelePair], declared: Sequence[tuple[str, ...]] | None = None, *, deletions: bool = False
) -> Decoder:
    """Make the decoder for letters, in which code `i` stands for `calls[i]`.

    A marker's alleles are those `declared` for it, or else those that it shows, in alphabetical order. "-" marks what
    is missing, unless it is declared or the file has `deletions`.
    """

    @lru_cache(maxsize=10_000)
    def plan(listed: tuple[str, ...], seen: tuple[int, ...]) -> tuple[tuple[str, ...], NDArray[np.int16]]:
        return _number_alleles(listed, [calls[code] for code in seen], deletions)

    def decode(span: slice, codes: NDArray[np.uint16]) -> Decoded:
        genotype = np.empty((*codes.shape, 2), np.int16)
        lookup = np.empty((len(calls), 2), np.int16)
        alleles = []
        for row, marker in enumerate(codes):
            seen = np.flatnonzero(np.bincount(marker))
            found, lookup[seen] = plan(declared[span.start + row] if declared else (), tuple(seen.tolist()))
            genotype[row] = lookup.take(marker, axis=0)
            alleles.append(found)
        return alleles, genotype

    return decode


def declared_alleles(cell: str) -> tuple[str, ...]:
    """Read the alleles of "A/G" or "[A/G]"; none if the cell says nothing."""
    parts = [] if cell.upper() in NO_GENOTYPE else re.split(r"[/|,>]", cell.upper().strip("[]"))
    return tuple(dict.fromkeys(part for part in map(str.strip, parts) if ALLELE.fullmatch(part) and part not in "N.?"))


def letter_spellings(missing: str | None) -> Spellings[str, AllelePair]:
    """Start the spellings of a table of letters, in which the user's mark `missing` is no call."""
    return Spellings[str, AllelePair](lambda cell: NO_CALL if cell == missing else letter_call(cell))


def without_dominant(calls: Sequence[AllelePair]) -> list[AllelePair]:
    """Make the dominant scores missing. Among A, H and B, linkage programs write C for "not A" and D for "not B"."""
    alleles = {allele for call in calls for allele in call}
    if "B" not in alleles or alleles & {"G", "T"}:
        return list(calls)
    return [NO_CALL if call in (("C", "C"), ("D", "D")) else call for call in calls]


def has_kasp_deletions(spellings: Collection[str], missing: str | None) -> bool:
    """Tell whether there are calls such as "TA:-" or "-:-". KASP, whose spelling that is, writes "?" for no call."""
    return missing != "-:-" and any(re.fullmatch(r"[ACGT]+:-|-:([ACGT]+|-)", cell.upper()) for cell in spellings)


def compare_alleles(
    blocks: Iterator[Genotypes], declared: Sequence[tuple[str, ...]] | None, samples: Sequence[str], warnings: list[str]
) -> Iterator[Genotypes]:
    """Pass the blocks on, and at their end warn of markers whose calls contradict the alleles listed for them."""
    lists = iter(declared or ())
    replaced: list[str] = []
    added: list[str] = []
    for block in blocks:
        for row, (found, listed) in enumerate(zip(block.alleles, lists, strict=False)):
            if len(listed) < 2 or set(found) <= set(listed):
                continue
            if len(found) == 2:
                replaced.append(block.variant_id[row])
                continue
            unlisted = [index for index, allele in enumerate(found) if allele not in listed]
            carrier = int(np.isin(block.call_genotype[row], unlisted).any(axis=1).argmax())
            added.append(f"{found[unlisted[0]]} at {block.variant_id[row]} in {samples[carrier]}")
        yield block
    if replaced:
        warnings.append(
            f"{counted(len(replaced), 'marker')} with calls of an allele that is not listed; "
            f"the calls were trusted: {some(replaced)}."
        )
    if added:
        warnings.append(
            f"{counted(len(added), 'marker')} not used, for calls of a third allele that is not listed: {some(added)}."
        )


def _number_alleles(
    listed: tuple[str, ...], calls: list[AllelePair], deletions: bool
) -> tuple[tuple[str, ...], NDArray[np.int16]]:
    """Give one marker's alleles, and its (calls, 2) `calls` as indices into them."""
    if "-" not in listed and not deletions:  # then "-" and "0" mark what is missing
        calls = [
            NO_CALL if (first, second) == ("+", "-") else (first.strip("-"), second.strip("-"))
            for first, second in calls
        ]
    seen = {allele for call in calls for allele in call} - {"", "?"}
    others = sorted(seen.difference(listed), key=lambda allele: (allele == "-", allele))
    # An allele that is listed but never called gives its place to one that is called but not listed.
    alleles = [others.pop(0) if others and len(listed) > 1 and allele not in seen else allele for allele in listed]
    alleles += others
    if HETEROZYGOUS in calls and len(alleles) < 2:
        alleles = ["A", "B"] if set(alleles) <= {"A", "B"} else [*alleles, "N"]
    number = {"": MISSING} | {allele: index for index, allele in enumerate(alleles)}
    either = (0, 1) if len(alleles) == 2 else (MISSING, MISSING)
    pairs = [either if call == HETEROZYGOUS else sorted(number[allele] for allele in call) for call in calls]
    return tuple(alleles), np.array(pairs, np.int16)
