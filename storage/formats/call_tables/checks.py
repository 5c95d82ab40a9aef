"""The rule that every table must pass: where two readings are plausible, stop, and name the option that decides.

A reading stops if it

1. drops a column that looks like calls, or takes annotation for calls (the module `annotation`),
2. takes one allele for a whole call (`check_whole_calls`),
3. loses a common spelling, as a missing call or as another genotype (`check_letters`, `check_number_marks`), or
4. gives implausible genotypes (`check_frequencies`).

What the user or the format has stated is not doubted, so options can make any table readable.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from ...errors import InputError
from ...genotypes import Genotypes, allele_counts
from ...messages import counted, quoted, some
from ..source import Source, option
from . import frequencies
from .codings import CALLS_EXAMPLE, CODINGS, GT, listed_copies, parse_calls
from .linkage import Transitions, count_neighbours
from .names import first_pair
from .spellings import HETEROZYGOUS, IUPAC, NO_CALL, AllelePair, Style, style_of

COMMON = 0.1  # of a table's calls
MOST_MULTIALLELIC = 0.2  # of the markers
JUDGED = 500  # markers of each block, whose frequencies stand for all
DART = "0/2/1 if 2 is the heterozygote, as in DArT's scores"


def check_whole_calls(
    source: Source, spellings: Collection[str], samples: Sequence[str], markers: Sequence[str], *, numeric: bool
) -> None:
    """Stop if the names of the samples or of the markers come in pairs, and each cell may hold a single allele."""
    if source.whole_calls or not _may_be_single_alleles(source, spellings, numeric=numeric):
        return
    for kind, names in (("samples", samples), ("markers", markers)):
        if any(names) and (pair := first_pair(names)):
            raise InputError(
                f"{source.path}: its {kind} come in pairs, such as {some(pair)}, as if each held one allele; "
                f"put both alleles of a call in one cell, or if each cell is a whole call, as for replicates of "
                f"inbred lines, give {option('whole_calls')}"
            )


def _may_be_single_alleles(source: Source, spellings: Collection[str], *, numeric: bool) -> bool:
    """Tell whether nothing shows that a cell holds two alleles: neither a spelling, nor a stated heterozygote."""
    if source.calls:
        return 1 not in parse_calls(source.calls).values()
    if not numeric:
        return set(map(style_of, spellings)) <= {None, Style(heterozygous=False, written="x")}
    if source.coding:
        return 1 not in CODINGS[source.coding].values()
    return not any(map(GT.fullmatch, spellings))


def check_letters(
    source: Source,
    tally: Counter[str],
    written: Sequence[AllelePair],
    read: Sequence[AllelePair],
    *,
    dashes_settled: bool,
) -> None:
    """Stop if a spelling may be a genotype other than it is read as.

    `written` gives the plain meaning of each spelling of `tally`, and `read` the same without the dominant scores.
    """
    if source.coding:
        return
    calls = dict(zip(tally, read, strict=True))
    homozygotes = {first for first, second in read if first == second} - {"", "?", "-"}
    whole_cross = {"A", "B"} <= homozygotes and any(call in (HETEROZYGOUS, ("A", "B")) for call in read)
    called = [cell for cell, call in calls.items() if any(allele.strip("-") for allele in call)]
    common = _common(tally, called)
    # With a homozygote absent and two marks for missing calls, even a rare mark may be that homozygote.
    spare_mark = len(homozygotes) < 2 and len(tally) - len(called) > 1
    for cell, plain in zip(tally, written, strict=True):
        if cell == source.missing:
            continue
        call, cause = calls[cell], None
        if call != plain and (cell in common or not whole_cross):
            cause = "would be read as a dominant score, and so as missing"
        elif (cell in common or spare_mark) and _may_be_an_initial(cell, len(homozygotes)):
            cause = "would be read as missing"
        elif cell in common and call != NO_CALL and "" in call:
            cause = "would be read as half missing"
        elif cell in common and any(cell != other and cell.upper() == other.upper() for other in common if any(call)):
            cause = "differs from another spelling only in case"
        elif cell in common and tally[cell] >= 10 and len(called) <= 3 and _is_lone_iupac(cell, homozygotes):
            cause = f"would be read as the heterozygote {'/'.join(call)}, though one of those is never homozygous"
        if cause:
            raise _spelling_doubt(source, tally, cell, cause)
    if not dashes_settled:
        _check_dashes(source, calls)


def check_number_marks(source: Source, tally: Counter[str], values: Sequence[float | None]) -> None:
    """Stop if a common letter is read as missing, although the option `calls` leaves a homozygote unspelled."""
    if not source.calls:
        return
    homozygotes = len({0, 2}.intersection(values))
    for cell in _common(tally, [cell for cell, value in zip(tally, values, strict=True) if value is not None]):
        stated = cell == source.missing or listed_copies(cell, source) is not None
        if not stated and _may_be_an_initial(cell, homozygotes):
            raise _spelling_doubt(source, tally, cell, "would be read as missing")


def _common(tally: Counter[str], called: Collection[str]) -> list[str]:
    """Find the spellings that would make up a fair share of the calls, however many others are missing."""
    calls = sum(tally[cell] for cell in called)
    return [cell for cell, count in tally.items() if count >= COMMON * (calls if cell in called else calls + count)]


def _may_be_an_initial(cell: str, homozygotes: int) -> bool:
    """Tell whether a mark for a missing call could be a parent's initial, in a table with so many homozygotes."""
    letters = cell.upper()
    return letters in ("X", "XX") or (letters in ("N", "NN", "U") and homozygotes < 2)


def _is_lone_iupac(cell: str, homozygotes: set[str]) -> bool:
    return cell.isalpha() and cell.upper() in IUPAC and not homozygotes.issuperset(IUPAC[cell.upper()])


def _check_dashes(source: Source, calls: Mapping[str, AllelePair]) -> None:
    """Stop if "A/-" and "-/-" both occur: they may be an indel's genotypes, or a half-missing and a missing call."""
    halves = [cell for cell, call in calls.items() if call.count("-") == 1 and max(call).isalpha()]
    wholes = [cell for cell, call in calls.items() if call == ("-", "-") and len(cell) > 1]
    if halves and wholes:
        raise InputError(
            f"{source.path}: {quoted(halves[0])} and {quoted(wholes[0])} may be the genotypes of an indel; if '-' is "
            f"an allele, set {option('format')} to kasp, and if not, set {option('missing')} to {quoted(wholes[0])}"
        )


def _spelling_doubt(source: Source, tally: Counter[str], cell: str, cause: str) -> InputError:
    spellings = ", ".join(quoted(spelling) for spelling, _ in tally.most_common(8))
    usual = "" if source.calls else f", or if that reading is right, set {option('coding')} to letters"
    return InputError(
        f"{source.path}: {quoted(cell)}, in {tally[cell]:,} of {counted(tally.total(), 'cell')}, {cause}; "
        f"say what each of {spellings} means with {option('calls')}, as in {CALLS_EXAMPLE}{usual}"
    )


def check_frequencies(blocks: Iterator[Genotypes], source: Source, coding: str) -> Iterator[Genotypes]:
    """Pass the blocks on, and stop at their end if the genotypes are implausible under a `coding` that was guessed."""
    if source.coding or source.calls:
        yield from blocks
        return
    counts, neighbours, multiallelic, deleted, markers = [], [], [], [], 0
    for block in blocks:
        markers += len(block.alleles)
        if coding == "letters":
            several = [row for row, alleles in enumerate(block.alleles) if len(alleles) > 2]
            multiallelic += [block.variant_id[row] for row in several]
            deleted += [block.variant_id[row] for row in several if "-" in block.alleles[row]]
        else:
            step = -(-len(block.alleles) // JUDGED)
            genotype = block.call_genotype
            copies, following = allele_counts(genotype[::step]), allele_counts(genotype[1::step])
            neighbours.append(count_neighbours(copies[: len(following)], following))
            counts.append(np.stack([np.count_nonzero(copies == count, axis=1) for count in range(3)], axis=1))
        yield block

    if deleted or len(multiallelic) > max(1, MOST_MULTIALLELIC * markers):
        raise InputError(
            f"{source.path}: {len(multiallelic):,} of {counted(markers, 'marker')} would have more than two alleles "
            f"({some(deleted or multiallelic)}); say what the letters mean with {option('calls')}, name a mark for "
            f"missing calls with {option('missing')}, or if that reading is right, set {option('coding')} to letters"
        )
    if counts:
        _check_coding(source, coding, np.concatenate(counts), np.concatenate(neighbours))


def _check_coding(source: Source, coding: str, counts: frequencies.Tallies, neighbours: Transitions) -> None:
    low, middle, high = coding.split("/")
    if coding == "0/1/2" and frequencies.highest_lies_between(neighbours):
        cause, rival, backcross = "along the markers, 2 lies between 0 and 1", DART, None
    elif coding == "-1/0/1" and frequencies.minus_one_may_be_missing(counts, neighbours):
        cause = "-1 is spread over the markers as missing calls would be"
        rival, backcross = "0/1/2 if -1 is missing, to 0/1 if 1 is a homozygote as well", "0=0,1=1,-1=NA"
    elif coding == "0/1/2" and frequencies.lowest_may_be_missing(counts, neighbours):
        cause = "0 is spread over the markers as missing calls would be"
        rival, backcross = "1/2 if 1 and 2 are the homozygotes and 0 is missing", "1=0,2=1,0=NA"
    elif coding == "0/1/2" and frequencies.highest_may_be_heterozygous(counts):
        cause, rival, backcross = "1 is too common to be the heterozygote, except in a backcross", DART, None
    else:
        return
    shares = counts.sum(axis=0) / counts.sum()
    remedy = f"set {option('coding')} to {rival}, or to {coding} if {middle} is the heterozygote and {low} a homozygote"
    if backcross:
        remedy += f'; for a backcross with {low} as missing, give {option("calls")}, as in "{backcross}"'
    raise InputError(
        f"{source.path}: {cause} ({low}: {shares[0]:.0%}, {middle}: {shares[1]:.0%}, {high}: {shares[2]:.0%}); {remedy}"
    )
