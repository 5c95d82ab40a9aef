"""The positions that a table of calls gives for its own markers."""

from collections.abc import Sequence

import numpy as np

from ...messages import quoted
from ...metadata.maps import find_roles, in_unit, marker_map, unit_in_headings
from ..source import Places, Source
from .cells import POSITION_IN_NAME

Columns = list[tuple[str, list[str]]]  # each with its heading


def own_places(
    source: Source, lines: list[int], columns: Columns, notes: list[str], unit: str | None = None
) -> Places | None:
    """Place markers by the annotation in `columns`; None if that gives no positions.

    `lines` has each marker's line in the file. `unit` is that of the positions, if the format has one.
    """
    headings, cells = [heading for heading, _ in columns], [own for _, own in columns]
    by_role = {role: cells[index] for role, index in find_roles(headings).items()}
    if by_role.keys().isdisjoint(["bp", "cm", "mb"]):
        return None
    by_role = in_unit(source.path, by_role, source.map_unit, unit or unit_in_headings(headings))
    markers = marker_map(source.path, lines, by_role)
    notes.extend(markers.notes(source.genetic_map))
    return markers.places()


def places_in_names(names: Sequence[str], notes: list[str]) -> Places | None:
    """Place markers by names such as S1_778962; None unless most have such a name."""
    matches = [POSITION_IN_NAME.fullmatch(name) for name in names]
    if 2 * matches.count(None) >= len(matches):
        return None
    example = next(filter(None, matches)).string
    notes.append(f"Positions come from the markers' names, such as {quoted(example)}.")
    chromosomes, positions = [""] * len(names), np.zeros(len(names), np.int64)
    for row, match in enumerate(matches):
        if match:
            chromosome, position = filter(None, match.groups())  # of whichever form the name has
            chromosomes[row], positions[row] = "" if chromosome == "0" else chromosome, int(position)
    return chromosomes, positions
