"""DArTseq SNP reports, with one or two rows for each marker, and DArTag's allele dose reports."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..genotypes import MISSING, unphased_genotype
from ..messages import counted, quoted, some
from ..metadata.maps import marker_map
from ..tables.headers import Table, as_table, check_unique, find_column, word
from ..tables.missing import NO_GENOTYPE
from ..tables.rows import TableRow
from .call_tables.matrix_calls import Dialect, read_calls
from .call_tables.matrix_layout import stated_layout
from .call_tables.spellings import Decoded, NotACall, Spellings, by_marker, new_spool, text_blocks
from .opened import Opened
from .source import Reading

NAME = ("alleleid", "markername", "cloneid")
LAST_DESCRIPTION = ("repavg", "reproducibility")
LAST_DOSE_DESCRIPTION = ("chrompos", "avgcountsnp")
# Copies of the SNP allele by score, with the missing score last. One row: 2 is the heterozygote.
ONE_ROW = np.array([0, 2, 1, MISSING], np.int8)
# Two rows: whether the reference allele was seen, and whether the SNP allele was.
TWO_ROWS = np.array([[MISSING, 2, MISSING], [0, 1, MISSING], [MISSING] * 3], np.int8)


def is_dart(file: Opened) -> bool:
    """Tell whether one of the first rows is the header of a DArTseq report."""
    return any(map(_is_header, file.head))


def _is_header(row: TableRow) -> bool:
    marks = ("allelesequence", "allelesequenceref", "trimmedsequence", "snpposition", "repavg", "cloneid")
    return find_column(row.cells, NAME) is not None and find_column(row.cells, marks) is not None


def is_dartag(file: Opened) -> bool:
    """Tell whether one of the first rows is the header of a DArTag dose report."""
    return any(map(_is_dose_header, file.head))


def _is_dose_header(row: TableRow) -> bool:
    return word(row.cells[0]) == "markerid" and find_column(row.cells, ["avgcountref"]) is not None


def read_dartag(file: Opened) -> Reading:
    """Read an allele dose report, whose numbers are copies of the reference allele."""
    table = as_table(file.path, file.rows, is_header=_is_dose_header)
    line, header = table.header
    start = _first_sample(table, LAST_DOSE_DESCRIPTION)
    samples, warnings = _name_replicates(table, header[start:])
    table = replace(table, header=TableRow(line, header[:start] + samples))
    layout = stated_layout(table, file.source, 0, range(start, len(header)), rows=False)
    reading = read_calls(file, table, layout, Dialect("DArTag doses", coding="0/1/2", unit="bp"))
    reading.notes.append("The doses count DArT's reference allele, which is named B here.")
    reading.warnings.extend(warnings)
    return reading


def read_dart(file: Opened) -> Reading:
    """Read a DArTseq SNP report. Its first two rows tell whether a marker takes one row or two."""
    source, path = file.source, file.path
    table = as_table(path, file.rows, is_header=_is_header)
    name_at, snp_at = table.column(NAME) or 0, table.column(["snp"])
    start = _first_sample(table, LAST_DESCRIPTION)
    if snp_at is None:
        raise InputError(
            f"{path}: has no SNP column; presence/absence (SilicoDArT) scores and read counts are not genotypes"
        )
    samples, warnings = _name_replicates(table, table.header.cells[start:])
    paired = len(table.head) > 1 and _is_pair(table.head[0], table.head[1], name_at, snp_at)
    spellings = Spellings[str, int](lambda cell: _score(cell, "01" if paired else "012", source.missing))

    def scores(row: TableRow) -> NDArray[np.int8]:
        where = f"{path}, line {row.line}: marker {quoted(row.cells[name_at])}"
        codes = spellings.codes(row.cells[start:], lambda index: f"{where} of sample {quoted(samples[index])}")
        return np.array(spellings.meanings, np.int8)[codes]

    spool, described = new_spool(len(samples)), []
    for row in table.rows:
        if paired:
            reference, row = row, next(table.rows, None)
            if row is None or not _is_pair(reference, row, name_at, snp_at):
                raise InputError(
                    f"{path}, line {reference.line}: {quoted(reference.cells[name_at])} lacks its second row"
                )
            spool.append(TWO_ROWS[scores(reference), scores(row)] - MISSING)
        elif not row.cells[snp_at]:
            raise InputError(f"{path}, line {row.line}: the SNP column is empty, and no second row follows to fill it")
        else:
            spool.append(ONE_ROW[scores(row)] - MISSING)
        described.append(TableRow(row.line, row.cells[:start]))

    def decode(span: slice, codes: NDArray[np.uint16]) -> Decoded:
        changes = (re.search(r"([ACGT])>([ACGT])", row.cells[snp_at]) for row in described[span])
        alleles = [change.groups() if change else ("", "") for change in changes]
        counts = codes.astype(np.int8) + MISSING  # the spool is unsigned, so it holds each count plus one
        return alleles, unphased_genotype(counts)

    places, notes = _places(table, described)
    names = [row.cells[name_at] for row in described]
    blocks = text_blocks(by_marker(spool, samples_in_rows=False), decode, names, places)
    layout = "two rows" if paired else "one row"
    return Reading(f"DArT, {layout} a marker", samples, blocks, notes=notes, warnings=warnings)


def _first_sample(table: Table, last_description: tuple[str, ...]) -> int:
    """Find the first sample's column. Above the header, there are stars over the columns that describe markers."""
    stars = [index for row in table.above if row.cells[0] == "*" for index, cell in enumerate(row.cells) if cell == "*"]
    last = max(stars) if stars else table.column(last_description)
    if (
        last is None
        or last < max(table.column(NAME) or 0, table.column(["snp"]) or 0)
        or last + 1 >= len(table.header.cells)
    ):
        raise InputError(
            f"{table.path}, line {table.header.line}: cannot tell where the samples begin; "
            "keep DArT's rows of '*' above the header"
        )
    return last + 1


def _name_replicates(table: Table, names: list[str]) -> tuple[list[str], list[str]]:
    """Number repeated names, and warn of them. DArT runs some samples twice and reports both under one name."""
    if not all(names):
        raise InputError(f"{table.path}, line {table.header.line}: a sample has no name")
    seen: Counter[str] = Counter()
    samples = []
    for name in names:
        seen[name] += 1
        samples.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    check_unique(table.path, samples)
    again = [sample for sample, name in zip(samples, names, strict=True) if sample != name]
    return samples, [f"numbered {counted(len(again), 'repeated sample name')}: {some(again)}."] if again else []


def _is_pair(first: TableRow, second: TableRow, name_at: int, snp_at: int) -> bool:
    """Tell whether two rows are the reference allele and the SNP allele of one marker."""
    first_clone, second_clone = (re.split(r"[|-]", row.cells[name_at])[0] for row in (first, second))
    change = second.cells[snp_at]
    return first_clone == second_clone and bool(change) and first.cells[snp_at] in ("", "NA", change)


def _score(cell: str, allowed: str, missing: str | None) -> int:
    if cell in ("-", missing) or cell.upper() in NO_GENOTYPE:
        return MISSING
    if cell.removesuffix(".0") not in list(allowed):
        raise NotACall(f"is not one of this report's scores ({', '.join(allowed)}, -); read counts are not supported")
    return int(cell[0])


def _places(table: Table, rows: list[TableRow]) -> tuple[tuple[list[str], NDArray[np.int64]] | None, list[str]]:
    """Read the places on the first genome that DArT aligned the tags to, from columns such as Chrom_Maize_v4."""
    header = table.header.cells[: len(rows[0].cells)]
    for column, name in enumerate(header):
        if not name.casefold().startswith("chrom_"):
            continue
        genome = word(name[len("chrom_") :])
        at = find_column(header, [kind + genome for kind in ("chrompossnp", "chrompos", "chrompostag")])
        if at is not None:
            columns = {"chromosome": [row.cells[column] for row in rows], "bp": [row.cells[at] for row in rows]}
            chromosomes, positions = marker_map(table.path, [row.line for row in rows], columns).places()
            return (list(chromosomes), positions), [f"Positions come from the columns {name} and {header[at]}."]
    return None, []
