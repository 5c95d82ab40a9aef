"""A genotype file whose format is yet to be told."""

from collections.abc import Iterator
from functools import cached_property

from ..metadata.maps import MarkerMap, read_map
from ..tables.headers import marker_key
from ..tables.rows import TableRow, first_line, peek_rows, read_rows
from ..tables.text import open_bytes
from .source import Source


class Opened:
    """A file that is read only as far as the formats ask, since a binary file has no rows."""

    def __init__(self, source: Source, *, keep_fields: bool = False) -> None:
        self.source = source
        self.path = source.path
        self.keep_fields = keep_fields  # a VCF's QUAL, INFO and all FORMAT fields, which no truth store holds

    @cached_property
    def start(self) -> bytes:
        """Read the first bytes, unzipped."""
        with open_bytes(self.path) as file:
            return file.read(32)

    @cached_property
    def first_line(self) -> str:
        """Read the first line, which `rows` leaves out if it is a comment."""
        return first_line(self.path)

    @property
    def head(self) -> list[TableRow]:
        """Give enough of the first rows to judge a layout by."""
        return self._peeked[0]

    @property
    def rows(self) -> Iterator[TableRow]:
        """Give all rows. They can be gone through once."""
        return self._peeked[1]

    @cached_property
    def markers(self) -> MarkerMap | None:
        """Read the map that the user gave."""
        return read_map(self.source.map, self.source.map_unit) if self.source.map else None

    @cached_property
    def mapped(self) -> frozenset[str]:
        """Give the `marker_key` of each marker in the map."""
        names = self.markers.name if self.markers else None
        return frozenset(map(marker_key, names or []))

    @cached_property
    def _peeked(self) -> tuple[list[TableRow], Iterator[TableRow]]:
        return peek_rows(read_rows(self.path))
