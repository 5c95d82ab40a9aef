"""The names of the variables that hold shifts: how far other lines would move a score. intervals.py uses them."""

from collections.abc import Collection

SHIFTS = 3  # of each score that rests on a sample of lines


def shift_names(score: str) -> list[str]:
    """Name the variables that hold a score's shifts."""
    return [f"{score}_shift{number}" for number in range(1, SHIFTS + 1)]


def without_shifts(names: Collection[str]) -> list[str]:
    """Keep the names of the variables that are scores in their own right."""
    shifts = {shift for name in names for shift in shift_names(name)}
    return [name for name in names if name not in shifts]
