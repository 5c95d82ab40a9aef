"""What a truth store says of its samples, such as their breed or year of birth."""

from collections.abc import Sequence

import zarr

from ..errors import InputError, suggest
from ..messages import quoted
from ..metadata.sample_info import RESERVED, variables
from ..tables.headers import name_key
from ..tables.missing import NO_FACT
from .truth import Truth, read_array


def read_columns(truth: Truth) -> dict[str, list[str]]:
    """All that a truth store says of its samples, by column."""
    arrays = sorted(name for name in zarr.open_group(truth.path, mode="r").array_keys() if name.startswith("sample_"))
    headings = [heading for name in arrays if (heading := name.removeprefix("sample_")) not in RESERVED]
    return {heading: read_array(truth, f"sample_{heading}").tolist() for heading in headings}


def read_column(truth: Truth, heading: str) -> list[str]:
    """The column that a user names, as the file headed it or as the store does. "" where the value is unknown."""
    columns = read_columns(truth)
    if not columns:
        raise InputError(f"the samples have no column {quoted(heading)}; give the population a `sample_info` table")
    (name,) = variables([(heading, [])])
    if name not in columns:
        raise InputError(f"the samples have no column {quoted(heading)}; {suggest(name, columns)}")
    return ["" if value.upper() in NO_FACT else name_key(value) for value in columns[name]]


def read_labels(truth: Truth, heading: str) -> list[str]:
    """A column whose equal values put samples together. Two spellings of one would silently part them."""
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
    """A column in which a sample with no value takes that of a repeat of it."""
    filled = list(values)
    for value, individual, is_repeat in zip(values, truth.individual.tolist(), truth.repeats.is_repeat, strict=True):
        if is_repeat and not filled[individual]:
            filled[individual] = value
    return filled
