"""The pedigree as other programs read it: a line for each individual, with its sire and dam, and 0 for unknown."""

from collections.abc import Sequence
from pathlib import Path

from ..contract.observed import Observed


def write_pedigree(path: Path, observed: Observed, samples: Sequence[str]) -> None:
    """Write the targets and the panel, which have these names, and their ancestors. Parents come first."""
    if observed.pedigree is None:
        path.write_text("".join(f"{name} 0 0\n" for name in samples))
        return
    parents, rows = observed.pedigree.tolist(), observed.pedigree_rows.tolist()
    names: dict[int, list[str]] = {}  # an individual may have been typed twice
    for row, name in zip(rows, samples, strict=True):
        names.setdefault(row, []).append(name)
    for row in reversed(range(len(parents))):
        for parent in parents[row] if row in names else ():
            names.setdefault(parent, [f"untyped{parent}"])
    names[-1] = ["0"]
    with path.open("w") as file:
        for row, (sire, dam) in enumerate(parents):
            file.writelines(f"{name} {names[sire][0]} {names[dam][0]}\n" for name in names.get(row, ()))
