"""Formats that are plain tables, with a few things settled: Axiom, Flapjack, R/qtl2 and `bcftools query`."""

import re
from itertools import chain, islice

from ...errors import InputError
from ...tables.headers import MARKER_WORDS, word
from ...tables.rows import TableRow
from ..opened import Opened
from ..source import Reading
from .matrix import read_matrix
from .matrix_calls import Dialect
from .matrix_layout import CALLS_ENDING

# The annotation and the statistics that Axiom Analysis Suite can export beside the calls, as `word` spells them.
# Those that `cells` knows for any table need no listing.
AXIOM_ANNOTATION = frozenset(
    ["affysnpid", "stop", "dbsnprsid", "dbsnploctype", "inhapmap", "strandvsdbsnp", "probecount", "cytoband",
     "chrxpar", "flank", "associatedgene", "geneticmap", "microsatellite", "omim", "biomedical", "annotationnotes",
     "genome", "custid", "custgenes", "custtraits", "cr", "fld", "homfld", "hetso", "homro", "nclus", "naa", "nab",
     "nbb", "nnc", "hemizygous", "gendermetrics", "conversiontype", "bestprobeset", "bestandrecommended", "homhet",
     "hwpvalue", "callmodified", "heterozygousallelefrequencies"]
)  # fmt: skip
AXIOM = Dialect("Axiom", samples_in="columns", coding="0/1/2", annotation=AXIOM_ANNOTATION, unit="bp", deletions=True)


def is_axiom(file: Opened) -> bool:
    """Tell whether a row begins with Axiom's heading `probeset_id`."""
    return any(word(row.cells[0]) == "probesetid" for row in file.head)


def read_axiom(file: Opened) -> Reading:
    """Read the calls that Axiom Analysis Suite exports, with any annotation."""
    return read_matrix(file, file.rows, AXIOM)


def is_flapjack(file: Opened) -> bool:
    """Tell whether the file begins with `# fjFile = GENOTYPE`."""
    return bool(re.match(r"\W*fjFile\s*=\s*GENOTYPE", file.first_line, re.IGNORECASE))


def read_flapjack(file: Opened) -> Reading:
    """Read Flapjack's genotypes, whose column of names has no heading."""
    rows = (row for row in file.rows if not re.match(r"#\s*fj", row.cells[0]))  # such as "# fjPedigree"
    headed = [TableRow(line, [cells[0] or "sample", *cells[1:]]) for line, cells in islice(rows, 1)]
    return read_matrix(file, chain(headed, rows), Dialect("Flapjack", samples_in="rows"))


def read_rqtl2(file: Opened) -> Reading:
    """Read a `geno` file, which may be transposed. What its letters mean is for the option `calls` to say."""
    transposed = any(word(row.cells[0]) in MARKER_WORDS for row in file.head)
    rows = (row for row in file.rows if not row.cells[0].startswith("#"))
    return read_matrix(file, rows, Dialect("R/qtl2", samples_in="columns" if transposed else "rows"))


def is_bcftools_query(file: Opened) -> bool:
    """Tell whether the file begins with the header of `bcftools query -H`, which numbers its columns."""
    return bool(re.match(r"# ?\[1\]\w", file.first_line))


def read_bcftools_query(file: Opened) -> Reading:
    """Read the output of `bcftools query -H` with a line for each site, and `%GT` or `%TGT` for each sample."""
    headings = [heading.strip(" \t\r\n,;") for heading in re.split(r"\[\d+\]", file.first_line)[1:]]
    if not (file.source.call_columns or any(map(CALLS_ENDING.search, headings))):
        raise InputError(
            f"{file.path}: has no column of calls, such as '[6]NAME:GT'; run `bcftools query -H` with [\\t%GT] in its "
            "format, or import the VCF itself"
        )
    sites = (row for row in file.rows if not row.cells[0].startswith("#"))
    rows = chain([TableRow(1, headings)], sites)
    return read_matrix(file, rows, Dialect("bcftools query", samples_in="columns", unit="bp"))
