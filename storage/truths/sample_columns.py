"""What a truth store says of its samples, such as their breed or year of birth."""

from collections.abc import Sequence

from ..errors import InputError, suggest
from ..messages import quoted
from ..metadata.sample_info import RESERVED, variables
from ..tables.headers import name_key
from ..tables.missing import NO_FACT
from .store import open_store
from .truth import Truth, read_array


def read_columns(truth: Truth) -> dict[str, list[str]]:
    """Read the columns of the users' table of samples, by their names in the store."""
    group, _ = open_store(truth.path)
    arrays = sorted(name for name in group.array_keys() if name.startswith("sample_"))
    headings = [heading for name in arrays if (heading := name.removeprefix("sample_")) not in RESERVED]
    return {heading: read_array(truth, f"sample_{heading}").tolist() for heading in headings}


def read_column(truth: Truth, heading: str) -> list[str]:
    """Read the column that a user names, as the file headed it or as the store does. An unknown value is empty."""
    columns = read_columns(truth)
    if not columns:
        raise InputError(f"the samples have no column {quoted(heading)}; give the population a `sample_info` table")
    (name,) = variables([(heading, [])])
    if name not in columns:
        raise InputError(f"the samples have no column {quoted(heading)}; {suggest(name, columns)}")
    return ["" if value.upper() in NO_FACT else name_key(value) for value in columns[name]]


def read_labels(truth: Truth, heading: str) -> list[str]:
    """Read a column whose equal values put samples together. Values that differ only in case are refused."""
    values = read_column(truth, heading)
    spellings: dict[str, str] = {}
    for sample, value in zip(truth.samples, values, strict=True):
        if (earlier := spellings.setdefault(value.casefold(), value)) != value:
            raise InputError(
                f"the column {quoted(heading)} has both {quoted(earlier)} and, for {quoted(sample)}, {quoted(value)}; "
                "spell them alike, or let them differ in more than letter case"
            )
    return values


def with_repeats(truth: Truth, values: Sequence[str]) -> list[str]:
    """Fill in a column, so that a sample with no value takes that of a repeat of it."""
    filled = list(values)
    for value, individual, is_repeat in zip(values, truth.individual.tolist(), truth.repeats.is_repeat, strict=True):
        if is_repeat and not filled[individual]:
            filled[individual] = value
    return filled
