"""From the parents that were given to a pedigree that can be used, and what to tell the user of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..genotypes import FEMALE, MALE
from ..messages import counted, quoted, some
from ..reads import Reads
from .lineage import check_lineages
from .parentage import ROLES, Evidence, Parentage, check_parents, gather_evidence
from .pedigree import UNKNOWN, Pedigree, number
from .records import NO_PARENTS, Records, find_loops

if TYPE_CHECKING:
    import pandas as pd

PARENTAGE_COLUMNS = ("sample", "role", "finding", "listed", "conflicts", "suggested", "suggested_conflicts", "markers")
WRONG, OMITTED, UNDIRECTED = "wrong", "omitted", "parent or offspring"
FEWEST_CHROMOSOMES = 5  # to search for omitted parents. On fewer, other relatives share a haplotype throughout


class Compared(NamedTuple):
    """What is known of all samples at some markers of the autosomes."""

    counts: NDArray[np.int8]  # (markers, samples)
    reads: Reads | None = None  # where the calls rest on few


@dataclass(frozen=True, eq=False)
class Audit:
    """A pedigree that has been held against the calls. Repeats are left out of all but `pedigree`."""

    pedigree: Pedigree | None  # None if no two samples are related any more
    samples: NDArray[np.intp]  # those of the evidence
    given: Records
    evidence: Evidence
    parentage: Parentage


@dataclass(frozen=True)
class Findings:
    """What the user is told of an audit."""

    rows: list[dict[str, object]]  # with PARENTAGE_COLUMNS, for each parent that is wrong or omitted
    notes: list[str]
    warnings: list[str]

    def table(self) -> "pd.DataFrame":
        """Tabulate the rows."""
        import pandas as pd  # workers never need it

        return pd.DataFrame(self.rows, columns=list(PARENTAGE_COLUMNS), dtype=object).where(pd.notna, "")


NO_FINDINGS = Findings([], [], [])


def audit(
    records: Records, names: Sequence[str], stands_for: NDArray[np.intp], read: Callable[[], Compared]
) -> Audit | None:
    """Check a pedigree, or return None if it relates no two samples.

    `stands_for` gives each sample itself, or the one that it repeats. `read` is called only where there is work.
    """
    samples, place = np.unique(stands_for, return_inverse=True)
    repeats = np.flatnonzero(stands_for != np.arange(len(names)))
    given = renamed(records, {names[int(copy)]: names[int(stands_for[copy])] for copy in repeats})
    names = [names[int(sample)] for sample in samples]
    if number(given, names) is None:
        return None
    counts, reads = read()
    evidence = gather_evidence(given, names, counts[:, samples], None if reads is None else reads[:, samples])
    parentage = check_lineages(check_parents(given, evidence), evidence)
    pedigree = number(parentage.records, names)
    pedigree = pedigree and replace(pedigree, of_sample=pedigree.of_sample[place])
    return Audit(pedigree, samples, given, evidence, parentage)


def renamed(records: Records, new: Mapping[str, str]) -> dict[str, tuple[str, str]]:
    """Give some individuals new names. One that had parents under its new name keeps those."""
    rows = {name: parents for name, parents in records.items() if name not in new}
    for name in sorted(new.keys() & records.keys()):
        if not any(rows.get(new[name], NO_PARENTS)):
            rows[new[name]] = records[name]
    return {name: (new.get(sire, sire), new.get(dam, dam)) for name, (sire, dam) in rows.items()}


def findings_of(done: Audit, sex: NDArray[np.int8], n_chromosomes: int, n_wanted: int | None = None) -> Findings:
    """Put all that was found in words. Omitted parents are searched for all samples, or for the first `n_wanted`."""
    wanted = done.samples < (len(sex) if n_wanted is None else n_wanted)
    is_refused = np.isin(np.arange(len(wanted)), [one.sample for one in done.parentage.refusals])
    searched = is_refused | (wanted & (n_chromosomes >= FEWEST_CHROMOSOMES))
    rows, n_passed_over = _rows(done, sex[done.samples], searched)
    found, notes, warnings = done.parentage, [_overview(done, wanted)], []
    if found.n_links:
        notes.append(f"Mendelian conflicts with the parents that stand: {found.conflict_rate:.3%} of the calls.")
    if n_lines := sum(bool(wanted[sample]) for sample in found.descendants):
        notes.append(f"Took {counted(n_lines, 'sample')} to descend from the parents by selfing or doubling.")
    if found.n_weak:
        notes.append(f"{counted(found.n_weak, 'parent')} with too few markers in common to be checked, used as given.")
    if n_passed_over:
        notes.append(f"To save time, no parent was searched for {counted(n_passed_over, 'sample')} that lack one.")
    if loops := [name for loop in find_loops(done.given) for name in loop]:
        warnings.append(
            f"{counted(len(loops), 'individual')} among their own ancestors: {some(loops)}. Those links are not used."
        )
    if misplaced := _of_other_sex(done, sex[done.samples]):
        warnings.append(
            f"{counted(len(misplaced), 'parent')} listed as a sire and female, or as a dam and male: "
            f"{some(misplaced)}. Are the columns exchanged? They are used as listed."
        )
    if wrong := [row for row in rows if row["finding"] == WRONG]:
        warnings.append(f"{counted(len(wrong), 'parent')} ruled out by the calls, and not used: {_first_few(wrong)}.")
    if omitted := [row for row in rows if row["finding"] != WRONG]:
        notes.append(f"{counted(len(omitted), 'typed parent')} that the pedigree may omit: {_first_few(omitted)}.")
    return Findings(rows, notes, warnings)


def _of_other_sex(done: Audit, sex: NDArray[np.int8]) -> list[str]:
    """List the typed parents whose sex does not fit their role."""
    sires, dams = map(set, zip(*done.given.values(), strict=True))
    samples = zip(done.evidence.names, sex.tolist(), strict=True)
    return [name for name, own in samples if (own == FEMALE and name in sires) or (own == MALE and name in dams)]


def _overview(done: Audit, wanted: NDArray[np.bool_]) -> str:
    typed = np.zeros(np.count_nonzero(wanted), int)
    if done.pedigree:
        typed = np.count_nonzero(done.pedigree.typed_parents[done.samples[wanted]] != UNKNOWN, axis=1)
    neither, one, both = np.bincount(typed, minlength=3).tolist()
    return (
        f"Pedigree: {counted(both, 'sample')} with both parents typed, {one:,} with one and {neither:,} with neither."
    )


def _rows(done: Audit, sex: NDArray[np.int8], searched: NDArray[np.bool_]) -> tuple[list[dict[str, object]], int]:
    """List the wrong parents and the suggestions. Also returns how many samples were not searched for."""
    from .search import suggest_parents  # it loads numba, which reading a store does not need

    names = [name.rstrip("\n") for name in done.evidence.names]
    wrong: dict[tuple[int, int | None], dict[str, object]] = {
        (one.sample, one.role): {
            "sample": names[one.sample],
            "role": ROLES[one.role],
            "finding": WRONG,
            "listed": one.parent.rstrip("\n"),
            "conflicts": one.count.conflicts,
            "markers": one.count.markers,
        }
        for one in done.parentage.refusals
    }
    suggestions, n_passed_over = suggest_parents(done.given, done.parentage, done.evidence, sex, searched)
    further = []
    for one in suggestions:
        better = {"suggested": names[one.parent], "suggested_conflicts": one.count.conflicts}
        places = [(one.sample, role) for role in (0, 1) if one.role in (None, role)]
        if open_rows := [wrong[place] for place in places if place in wrong and "suggested" not in wrong[place]]:
            open_rows[0] |= better
            continue
        row = {"sample": names[one.sample], "role": "parent", "finding": OMITTED if one.is_directed else UNDIRECTED}
        if one.role is not None:
            row |= {"role": ROLES[one.role], "listed": done.given.get(names[one.sample], NO_PARENTS)[one.role]}
        further.append(row | better | {"markers": one.count.markers})
    return [*wrong.values(), *further], n_passed_over


def _first_few(rows: Sequence[Mapping[str, object]]) -> str:
    def told(row: Mapping[str, object]) -> str:
        whose = f"{row['role']} of {quoted(str(row['sample']))}"
        if row["finding"] != WRONG:
            return f"{quoted(str(row['suggested']))} as {whose}"
        better = f" (perhaps {quoted(str(row['suggested']))})" if "suggested" in row else ""
        return f"{quoted(str(row['listed']))} as {whose}{better}"

    return ", ".join(map(told, rows[:3])) + (f" and {len(rows) - 3:,} more" if len(rows) > 3 else "")
