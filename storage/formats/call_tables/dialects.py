"""Formats that are plain tables, with a few things settled: Axiom, Flapjack and R/qtl2."""

import re
from itertools import chain, islice

from ...tables.headers import MARKER_WORDS, word
from ...tables.rows import Row
from ..opened import Opened
from ..source import Reading
from .matrix import read_matrix
from .matrix_calls import Dialect

# The annotation and the statistics that Axiom Analysis Suite can export beside the calls, as `word` spells them.
# Those that `cells` knows for any table need no listing.
AXIOM_ANNOTATION = frozenset(
    ["affysnpid", "stop", "dbsnprsid", "dbsnploctype", "inhapmap", "strandvsdbsnp", "probecount", "cytoband",
     "chrxpar", "flank", "associatedgene", "geneticmap", "microsatellite", "omim", "biomedical", "annotationnotes",
     "genome", "custid", "custgenes", "custtraits", "cr", "fld", "homfld", "hetso", "homro", "nclus", "naa", "nab",
     "nbb", "nnc", "hemizygous", "gendermetrics", "conversiontype", "bestprobeset", "bestandrecommended", "homhet",
     "hwpvalue", "callmodified", "heterozygousallelefrequencies"]
)  # fmt: skip
AXIOM = Dialect("Axiom", samples_in="columns", coding="0/1/2", annotation=AXIOM_ANNOTATION, deletions=True)


def is_axiom(file: Opened) -> bool:
    return any(word(row.cells[0]) == "probesetid" for row in file.head)


def read_axiom(file: Opened) -> Reading:
    return read_matrix(file, file.rows, AXIOM)


def is_flapjack(file: Opened) -> bool:
    return bool(re.match(r"\W*fjFile\s*=\s*GENOTYPE", file.first_line, re.IGNORECASE))


def read_flapjack(file: Opened) -> Reading:
    rows = (row for row in file.rows if not re.match(r"#\s*fj", row.cells[0]))  # such as "# fjPedigree"
    headed = [Row(line, [cells[0] or "sample", *cells[1:]]) for line, cells in islice(rows, 1)]
    return read_matrix(file, chain(headed, rows), Dialect("Flapjack", samples_in="rows"))


def read_rqtl2(file: Opened) -> Reading:
    """Read a `geno` file, which may be transposed. What its letters mean is for the option `calls` to say."""
    transposed = any(word(row.cells[0]) in MARKER_WORDS for row in file.head)
    rows = (row for row in file.rows if not row.cells[0].startswith("#"))
    return read_matrix(file, rows, Dialect("R/qtl2", samples_in="columns" if transposed else "rows"))
