"""The registry of the studies that a campaign can name. Each has a folder of its own, and knows nothing of the others.

Other packages add theirs under the entry point group `imputesweep.studies`. A study is imported only when it is asked
for, so a worker loads no other study than its own, and nothing of how results are shown.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from pkgutil import resolve_name
from types import FunctionType
from typing import TYPE_CHECKING, Any, TypeVar

from ...storage.errors import InputError
from ..contract.listing import Listing, installed
from . import association, imputation, phasing, prediction

if TYPE_CHECKING:
    from xarray import Dataset

    from ..contract.population import Population
    from ..contract.study import Study
    from ..report.presentation import Presentation

T = TypeVar("T")

BUILT_IN: dict[str, Listing] = {
    "imputation": imputation.LISTING,
    "phasing": phasing.LISTING,
    "prediction": prediction.LISTING,
    "association": association.LISTING,
}


class _Studies(Mapping[str, "Study"]):
    """The built-in studies and then the installed ones, by name."""

    def __getitem__(self, name: str) -> "Study":
        return _study(name)

    def __iter__(self) -> Iterator[str]:
        return iter({**BUILT_IN, **installed("studies")})

    def __len__(self) -> int:
        return len(list(iter(self)))


STUDIES: Mapping[str, "Study"] = _Studies()


def presentation_of(name: str) -> "Presentation":
    """Return how a study's results are shown. One that is not installed here is shown by its objective alone."""
    from ..report.presentation import PLAIN, Presentation

    place = _listing(name).presentation if name in BUILT_IN or name in installed("studies") else None
    return _load(name, place, Presentation) if place else PLAIN


def replay_of(name: str) -> "Callable[[Population, Iterable[Any]], Dataset]":
    """Return the function that lays one task of a study out as a Dataset."""
    if (place := _listing(name).replay) is None:
        raise InputError(f"the {name} study has no `replay`")
    return _load(name, place, FunctionType)


@cache
def _study(name: str) -> "Study":
    from ..contract.plugins import WithPlugins
    from ..contract.study import Study

    study = _load(name, _listing(name).study, Study)
    if study.name != name:
        raise InputError(f"the study {name} calls itself {study.name!r}; give it and its entry point one name")
    return replace(study, algorithms=WithPlugins(name, study.algorithms))


def _listing(name: str) -> Listing:
    return BUILT_IN[name] if name in BUILT_IN else _load(name, installed("studies")[name].value, Listing)


def _load(study: str, place: str, kind: type[T]) -> T:
    """Import one of a study's declarations. A fault in another package's gets a message, and no traceback."""
    try:
        found = resolve_name(place)
    except Exception as error:
        if study in BUILT_IN:
            raise
        raise InputError(f"the study {study} ({place}) cannot be imported: {type(error).__name__}: {error}") from None
    if not isinstance(found, kind):
        raise InputError(f"the study {study} ({place}) should be a {kind.__name__}, and is a {type(found).__name__}")
    return found
