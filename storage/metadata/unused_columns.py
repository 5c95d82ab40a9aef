"""Columns of a phenotype table that nothing uses, although they explain much of the trait.

If such a column names sites, and sites hold families, markers predict the sites' effects as if those were genetic. If
it names the families themselves, that is what markers are for. The table cannot tell which, so the heading decides
where it can, and otherwise the user.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import scipy
from numpy.typing import NDArray

from ..errors import InputError
from ..messages import counted, quoted, some
from ..tables.headers import Table, caseless, word
from ..tables.missing import NO_COVARIATE
from ..tables.rows import TableRow
from .measurements import readings
from .phenotype_columns import DESIGN_WORDS

MUCH = 0.15  # of the variance between lines
MOST = 0.5  # the same, for whole numbers, which are more often the scores of another trait than numbered sites
MOST_NUMBERED = 20  # sites; more whole numbers than that are likely measurements
CHANCE = 0.001  # the highest chance of explaining as much by luck
FEWEST_IN_CLASS = 4  # lines, on average
YEARS = range(1950, 2100)

# Headings that describe the lines themselves, as `word` spells them.
_KINDS_OF_LINE = (
    "family", "fam", "population", "pop", "subpopulation", "subpop", "cross", "pedigree", "breed", "strain", "race",
    "species", "subspecies", "group", "geneticgroup", "heteroticgroup", "cluster", "origin", "type", "generation",
    "sire", "dam", "father", "mother", "parent", "tester", "male", "female", "check", "sex", "gender",
)  # fmt: skip
_ABOUT_LINES = {kind + ending for kind in _KINDS_OF_LINE for ending in ("", "id", "name", "code", "1", "2")}
_ENDINGS_OF_TRAITS = (*_KINDS_OF_LINE, "class", "habit", "colour", "color", "score", "breeder", "releaseyear")
_OF_GROWING = (
    "management", "treatment", "trial", "test", "site", "field", "soil", "farm", "herd", "housing", "feed", "sowing",
    "planting", "harvest", "age", "yearclass",
)  # fmt: skip
# A column of replicates or blocks is unused only where the user has chosen another, or none.
_NO_ENVIRONMENTS = {*_ABOUT_LINES, *DESIGN_WORDS["replicate"], *DESIGN_WORDS["block"]}


def explaining_columns(
    rows: Sequence[TableRow],
    columns: Collection[int],
    value: NDArray,
    line: NDArray[np.intp],
    fitted: Sequence[NDArray],
) -> dict[int, float]:
    """Find the `columns` with a few classes that explain much of the variance between lines, and give their shares.

    `value` and `line` go with the `rows`, and so does each of `fitted`: the classes of a term that is allowed for.
    """
    residual = value
    for classes in fitted:
        residual = residual - _class_means(residual, classes)[classes]
    line = np.unique(line, return_inverse=True)[1]
    by_line = _class_means(residual, line)
    if by_line.var() <= 1e-12 * value.var():
        return {}

    shares = {}
    for column in columns:
        names, classes = np.unique([caseless(row.cells[column]) for row in rows], return_inverse=True)
        if not 1 < len(names) <= len(by_line) / FEWEST_IN_CLASS:
            continue
        # Judged by line, so that a treatment that all lines had alike explains nothing.
        explained = _class_means(_class_means(residual, classes)[classes], line)
        left = min((by_line - explained).var() / by_line.var(), 1)
        between, within = len(names) - 1, len(by_line) - len(names)
        share = 1 - left * (between + within) / within  # the adjusted R²
        if share >= MUCH and scipy.special.betainc(within / 2, between / 2, left) <= CHANCE:  # the F test
            shares[column] = float(share)
    return shares


def _class_means(values: NDArray, classes: NDArray[np.intp]) -> NDArray[np.float64]:
    return np.bincount(classes, values) / np.maximum(np.bincount(classes), 1)


def describing_lines(
    rows: Sequence[TableRow], columns: Collection[int], line: NDArray[np.intp], environment: NDArray[np.intp]
) -> set[int]:
    """Find the `columns` that cannot name sites: each line keeps its value as it moves between known environments."""
    n_lines = len(np.unique(line))
    if len(set(zip(line.tolist(), environment.tolist(), strict=True))) < 1.5 * n_lines:  # most lines grew in one
        return set()
    return {
        column
        for column in columns
        if len({(own, caseless(row.cells[column])) for own, row in zip(line.tolist(), rows, strict=True)}) == n_lines
    }


def check_unused(
    table: Table,
    rows: Sequence[TableRow],
    shares: Mapping[int, float],
    environment: Sequence[str],
    *,
    settled: Collection[int],
) -> list[str]:
    """Stop if one of the columns in `shares` may be an environment, or else give a note on them.

    `environment` holds the headings in use. The columns in `settled` are known to be no environments.
    """
    header = table.header.cells
    found = []
    for column in sorted(shares, key=lambda column: -shares[column]):
        cells = {row.cells[column] for row in rows if row.cells[column].upper() not in NO_COVARIATE}
        numbers = [min(meanings.values()) for meanings in map(readings, cells) if meanings]
        if not all(number.is_integer() for number in numbers):  # another trait
            continue
        found.append(column)
        like_scores = len(numbers) == len(cells) and not all(int(number) in YEARS for number in numbers)
        like_a_trait = like_scores and (shares[column] < MOST or len(cells) > MOST_NUMBERED)
        if column in settled or like_a_trait or _is_about_lines(header[column]):
            continue
        heading = header[column]
        raise InputError(
            f"{table.path}: the column {quoted(heading)} explains {shares[column]:.0%} of the differences between "
            f"lines, and is not used; if it says where or when they grew, say {_naming([*environment, heading])}; "
            f"to fit it as a covariate, name it in `scan --covariate` or a scenario's `covariates`; to leave it "
            f"out, as for families or another trait, say {_naming(environment)}"
        )
    if not found:
        return []
    return [
        f"{counted(len(found), 'unused column')} ({some([header[column] for column in found])}) could explain up to "
        f"{shares[found[0]]:.0%} of the differences between lines; unless that is genetic, use --environment or "
        "`scan --covariate` (`environment_column` or `covariates` in a campaign)"
    ]


def _is_about_lines(heading: str) -> bool:
    """Tell whether a heading names something of the lines, as "family" and "Kernel colour" do, and "Soil type" not."""
    spelled = word(heading)
    if spelled in _NO_ENVIRONMENTS:
        return True
    return spelled.endswith(_ENDINGS_OF_TRAITS) and not any(part in spelled for part in _OF_GROWING)


def _naming(headings: Sequence[str]) -> str:
    """Write the option that takes these columns for the environments."""
    options = " ".join(f'--environment "{heading}"' for heading in headings or [""])
    listed = ", ".join(f'"{heading}"' for heading in headings)
    return f"{options} (environment_column = [{listed}] in a campaign)"
