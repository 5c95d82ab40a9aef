"""Formats with a line for each sample and no names of markers: FImpute, BLUPF90, AlphaImpute and vcftools' 012."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..messages import counted, quoted
from ..metadata.maps import MarkerMap, marker_map
from ..tables.headers import fit, marker_key, table_of
from ..tables.rows import TableRow, read_rows
from ..tables.text import read_lines
from .call_tables.matrix_calls import Dialect, read_calls
from .call_tables.matrix_layout import stated_layout
from .opened import Opened
from .plink import beside
from .samples import with_chips
from .source import Places, Reading, Source, option

ALPHAIMPUTE_CODES = frozenset("0129")


def _read(
    file: Opened,
    name: str,
    about: list[str],
    markers: Sequence[str],
    rows: Iterator[TableRow],
    places: Places | None = None,
) -> Reading:
    """Read rows that hold the columns `about` a sample, its name first, and then a call for each of `markers`."""
    table = table_of(file.path, TableRow(1, [*about, *markers]), rows)
    layout = stated_layout(table, file.source, 0, range(len(about), len(about) + len(markers)), rows=True)
    return read_calls(file, table, layout, Dialect(name, coding="0/1/2"), places)


def _mapped_names(file: Opened) -> tuple[MarkerMap, Sequence[str]]:
    if file.markers is None or file.markers.name is None:
        raise InputError(f"{file.path}: names no markers; give a {option('map')} that lists them in its order")
    return file.markers, file.markers.name


def _filled(file: Opened, index: int) -> list[str]:
    """Give the cells of one of the first rows, less the empty ones that a spreadsheet adds at its end."""
    cells = list(file.head[index].cells) if file.head else []
    while cells and not cells[-1]:
        cells.pop()
    return cells


def is_digit_strings(file: Opened) -> bool:
    """Tell whether a line has a name, FImpute's chip number if any, and one string of calls."""
    cells = _filled(file, -1)
    return len(cells) in (2, 3) and bool(re.fullmatch(r"[0-59]{10,}", cells[-1]))


def read_digit_strings(file: Opened) -> Reading:
    """Read FImpute's or BLUPF90's strings of calls, whose markers the map lists in order."""
    markers, names = _mapped_names(file)
    has_chips = len(_filled(file, -1)) == 3
    about = ["sample", "chip"] if has_chips else ["sample"]
    reading = _read(file, "strings of digits", about, names, _spread(file, markers, len(about)))
    order = "the order that the chip columns give in" if markers.chips else "the order of"
    reading.notes[:] = [f"Markers are in {order} {markers.path}."]
    if has_chips and markers.chips:
        typed = {chip: _chip_order(markers, chip) > 0 for chip in markers.chips}
        return with_chips(reading, reading.sample_info["chip"], typed)
    return reading


def _spread(file: Opened, markers: MarkerMap, about: int) -> Iterator[TableRow]:
    """Give each call a cell, under its marker. A marker that an animal's chip lacks gets an empty one."""
    orders = {chip: _chip_order(markers, chip) for chip in markers.chips}
    sizes = {chip: int(order.max()) for chip, order in orders.items()}
    missing = "" if file.source.calls else "5"
    for index, row in enumerate(file.rows):
        if index == 0 and not "".join(row.cells[about:])[:1].isdigit():
            continue  # FImpute's header
        line, cells = fit(file.path, row, about + 1)
        chip, digits = cells[1] if about > 1 else "1", cells[-1]
        place = f"{file.path}, line {line}: {quoted(cells[0])}"
        if orders and chip not in orders:
            raise InputError(f"{place} is on chip {quoted(chip)}, for which {markers.path} has no column")
        size = sizes.get(chip, len(markers.lines))
        if len(digits) != size:
            listed = f"{markers.path} lists {counted(size, 'marker')}"
            if orders:
                listed += f" on chip {chip}"
            elif chip != "1":
                listed += f", with no column Chip{chip} to say which of them are on its chip"
            raise InputError(f"{place} has {counted(len(digits), 'call')}, and {listed}")
        calls = digits.replace(missing, ".") if missing else digits
        if orders:
            calls = np.array([".", *calls])[orders[chip]].tolist()
        yield TableRow(line, [*cells[:about], *calls])


def _chip_order(markers: MarkerMap, chip: str) -> np.ndarray:
    """Give each marker's place in the strings of this chip, counted from 1; 0 if the chip lacks it."""
    places = [int(cell) if re.fullmatch(r"[0-9]{1,9}", cell) else -1 for cell in markers.chips[chip]]
    held = sorted(place for place in places if place)
    if held != list(range(1, len(held) + 1)):
        raise InputError(
            f"{markers.path}: the column of chip {chip} must number that chip's markers from 1, each once, "
            "and have 0 for the others"
        )
    return np.array(places)


def is_alphaimpute(file: Opened) -> bool:
    """Tell whether the first line holds calls, which no header does."""
    calls = _filled(file, 0)[1:]
    return len(set(calls)) < len(calls) and ALPHAIMPUTE_CODES.issuperset(calls)


def read_alphaimpute(file: Opened) -> Reading:
    """Read lines of a name and calls. The map lists the markers in order; without one they are numbered."""
    if len(_filled(file, 0)) < 2:
        raise InputError(f"{file.path}: must begin with a sample's name and its calls, with spaces between them")
    if not file.source.format:
        _check_samples_in_rows(file)
    size = len(_filled(file, 0)) - 1
    names: Sequence[str] = [f"marker{number}" for number in range(1, size + 1)]
    if file.markers:
        markers, names = _mapped_names(file)
        if len(names) != size:
            raise InputError(
                f"{file.path}, line {file.head[0].line}: {quoted(file.head[0].cells[0])} has "
                f"{counted(size, 'call')}, and {markers.path} lists {counted(len(names), 'marker')}"
            )
    reading = _read(file, "AlphaImpute", ["sample"], names, file.rows)
    reading.notes.append(f"Markers are in the order of {file.source.map}." if file.markers else "Markers are numbered.")
    return reading


def _check_samples_in_rows(file: Opened) -> None:
    """Stop unless the rows are likely samples. With no header to tell, they could as well be markers."""
    firsts = [row.cells[0] for row in file.head]
    if file.source.samples_in:
        likely = file.source.samples_in == "rows"
    elif file.mapped:
        likely = not any(marker_key(name) in file.mapped for name in firsts)
    else:
        likely = all(map(str.isdigit, firsts)) and any("9" in row.cells[1:] for row in file.head)
    if not likely or ALPHAIMPUTE_CODES.issuperset(firsts):
        raise InputError(
            f"{file.path}, line {file.head[0].line}: expected a header of names, and found genotypes; "
            f"if each line is a sample's name and its calls, set {option('format')} to alphaimpute"
        )


def companions_of_012(source: Source) -> dict[str, Path]:
    """Find the files of samples and of positions that vcftools writes beside the calls."""
    return {"indv": beside(source.path, [".012.indv"]), "pos": beside(source.path, [".012.pos"])}


def read_012(file: Opened) -> Reading:
    """Read what `vcftools --012` writes: a line begins with its number, and -1 is a missing call."""
    files = companions_of_012(file.source)
    samples = [line.strip() for line in read_lines(files["indv"]) if line.strip()]
    sites = [fit(files["pos"], row, 2) for row in read_rows(files["pos"])]
    columns = {"chromosome": [row.cells[0] for row in sites], "bp": [row.cells[1] for row in sites]}
    places = marker_map(files["pos"], [row.line for row in sites], columns).places()

    def named() -> Iterator[TableRow]:
        for number, (sample, row) in enumerate(zip_longest(samples, file.rows)):
            if sample is None or row is None or row.cells[0] != str(number):
                raise InputError(
                    f"{file.path}: must have a line for each of the {counted(len(samples), 'sample')} "
                    f"of {files['indv']}, numbered from 0; it is cut short, or the files do not belong together"
                )
            yield TableRow(row.line, [sample, *row.cells[1:]])

    return _read(file, "vcftools 012", ["sample"], [":".join(row.cells) for row in sites], named(), places)
