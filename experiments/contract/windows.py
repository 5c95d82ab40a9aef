"""Cutting a long chromosome into windows, so that memory follows a window. docs/development/windows.md has the reasons.

A window's **core** is a run of markers, and the cores hold every marker once. Its **flanks** are typed markers on both
sides, which let the ends of the core impute as the middle does. The windows of a **section** all get the same typed
markers, so that an algorithm can do its work on those once.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

REVISION = 1  # raise it when a chromosome would be cut otherwise, and with it that of `hmm`

# The memory that a core may take, for an algorithm that is `lean` and for any other.
LEAN_BYTES = 144 * 2**20
ROOMY_BYTES = 700 * 2**20
# What a call takes, from its reading to its score or its text.
TARGET_BYTES = 28
PANEL_BYTES = 5
SEQUENCED_BYTES = 100  # of a target that has reads
TABLE_BYTES = 1100  # for each marker, of the one sequenced target that is being worked on

FEWEST_MARKERS = 2000  # that a core may have, however many the samples are; the flanks would outweigh fewer
# A flank is the nearest typed markers, and beyond those a few that tell of longer haplotypes.
NEAR = 150
FAR = 75
FAR_STEP = 12
FLANKS_FOR_READS = 8  # so many times as long, since most markers have no read


@dataclass(frozen=True)
class Load:
    """What is imputed on a chromosome."""

    markers: int
    targets: int
    panel: int = 0  # samples
    phases_panel: bool = False  # so the panel's calls are imputed too
    several_chips: bool = False  # are lifted
    has_reads: bool = False  # in place of the targets' calls

    def shares_work(self, *, lean: bool) -> bool:
        """Tell whether windows come in sections. That takes one chip, and a panel that is the same in each."""
        return lean and self.panel > 0 and not (self.phases_panel or self.several_chips or self.has_reads)

    def most_markers(self, *, lean: bool) -> int:
        """Give the markers that a core may have. Where no work is shared, each window phases its flanks anew."""
        memory = LEAN_BYTES if self.shares_work(lean=lean) or (lean and not self.panel) else ROOMY_BYTES
        per_marker = TARGET_BYTES * self.targets + (TARGET_BYTES if self.phases_panel else PANEL_BYTES) * self.panel
        if self.has_reads:
            memory, per_marker = ROOMY_BYTES, per_marker + (SEQUENCED_BYTES - TARGET_BYTES) * self.targets + TABLE_BYTES
        return max(memory // max(per_marker, 1), FEWEST_MARKERS)

    def is_cut(self, *, lean: bool) -> bool:
        """Tell whether the chromosome is too long for one window."""
        return self.markers > self.most_markers(lean=lean) + 2 * (NEAR + FAR) * (
            FLANKS_FOR_READS if self.has_reads else 1
        )


@dataclass(frozen=True)
class Window:
    """Some markers of a chromosome."""

    rows: NDArray[np.intp]  # in order
    in_core: NDArray[np.bool_]  # (rows,)


@dataclass(frozen=True)
class Section:
    """Consecutive windows."""

    windows: list[Window]
    frame: NDArray[np.intp] | None  # the typed markers that all of them have; None where no work is shared


def cut_into_sections(load: Load, typed: NDArray[np.bool_], *, lean: bool) -> list[Section]:
    """Cut a chromosome into equal windows. `typed` is (markers, chips), and each of those chips gets its flanks."""
    most = load.most_markers(lean=lean)
    n_windows = math.ceil(load.markers / most)
    edges = load.markers * np.arange(n_windows + 1) // n_windows
    chips = [np.flatnonzero(chip) for chip in typed.T]
    if load.has_reads:
        chips = [chip[start::FLANKS_FOR_READS] for chip in chips for start in range(FLANKS_FOR_READS)]
    if not load.shares_work(lean=lean):
        return [Section([_window(*core, _flanked(chips, *core))], None) for core in pairwise(edges.tolist())]

    # Each window carries the frame, so a long one costs more than sharing it saves.
    typed_before = np.searchsorted(chips[0], edges)
    n_sections = math.ceil(len(chips[0]) / max(most // 3, 4 * (NEAR + FAR)))
    numbers = (typed_before[:-1] + typed_before[1:]) * n_sections // (2 * len(chips[0]) + 1)
    sections = []
    for first, last in pairwise(np.flatnonzero(np.diff(numbers, prepend=-1, append=-1)).tolist()):
        frame = _flanked(chips, edges[first], edges[last])
        sections.append(Section([_window(*core, frame) for core in pairwise(edges[first : last + 1].tolist())], frame))
    return sections


def _flanked(chips: list[NDArray[np.intp]], start: int, stop: int) -> NDArray[np.intp]:
    """List the chips' markers from one row to another, and their flanks."""
    steps = np.append(np.arange(NEAR), NEAR + FAR_STEP * np.arange(FAR))
    picked = []
    for chip in chips:
        first, last = np.searchsorted(chip, [start, stop])
        before, after = first - 1 - steps, last + steps
        picked += [chip[before[before >= 0]], chip[first:last], chip[after[after < len(chip)]]]
    return np.unique(np.concatenate(picked))


def _window(start: int, stop: int, typed: NDArray[np.intp]) -> Window:
    rows = np.concatenate([typed[typed < start], np.arange(start, stop), typed[typed >= stop]])
    return Window(rows, (rows >= start) & (rows < stop))
