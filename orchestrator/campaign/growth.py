"""Letting a campaign grow while it runs: what is added to its file is run next, on the same workers."""

from collections.abc import Callable
from pathlib import Path

from ...storage.errors import InputError
from ...storage.messages import note
from .model import Campaign
from .reading import read_campaign
from .searches import SearchRequest


def only_adds(old: Campaign, new: Campaign) -> bool:
    """Whether `new` asks for all that `old` does, in the same way."""
    may_change = {"replicates", "race"} if new.searches else {"replicates"}  # a first search turns the race on
    same_options = new.options.model_dump(exclude=may_change) == old.options.model_dump(exclude=may_change)
    return (
        new.study.name == old.study.name
        and same_options
        and new.options.replicates >= old.options.replicates
        and all(new.populations.get(name) == population for name, population in old.populations.items())
        and _requests(new) >= _requests(old)
        and all(any(_goes_on(search, other) for other in new.searches) for search in old.searches)
    )


def _goes_on(old: SearchRequest, new: SearchRequest) -> bool:
    """Whether `new` is the same search, or a longer one."""
    is_same = (new.start.name, new.fixed, new.axes) == (old.start.name, old.fixed, old.axes)
    return is_same and new.size >= old.size


def _requests(campaign: Campaign) -> set[tuple[str, ...]]:
    """Spell the scenarios and settings, so that they compare wherever they stand in the file."""
    # As dicts, since a model's own repr leaves out the parameters that labels do.
    scenarios = {(one.population, one.mask, repr(dict(one.parameters))) for one in campaign.scenarios}
    settings = {(one.method.name, repr(dict(one.method.parameters))) for one in campaign.settings}
    return scenarios | settings


def follow_file(campaign: Campaign) -> Callable[[], Campaign]:
    """Return a function that gives the campaign as its file now has it, if that only adds to it.

    It is cheap to call, and gives the very same record until the file changes. Any other edit waits for the next run.
    """
    file = campaign.file
    if file is None:
        return lambda: campaign
    latest, seen = campaign, None

    def follow() -> Campaign:
        nonlocal latest, seen
        stamp = _stamp(file)
        if stamp != seen:
            seen = stamp
            latest = _read_again(file, campaign, latest)
        return latest

    return follow


def _stamp(file: Path) -> tuple[int, int] | None:
    try:
        status = file.stat()
    except OSError:  # an editor is replacing it
        return None
    return status.st_mtime_ns, status.st_size


def _read_again(file: Path, first: Campaign, latest: Campaign) -> Campaign:
    """Read the changed file. It is held against the `first` version, so that an addition can be corrected."""
    try:
        edited = read_campaign(file)
    except InputError as error:
        note(f"the campaign file has changed, and this run goes on without that: {error}")
        return latest
    if edited.text == latest.text:
        return latest
    if not only_adds(first, edited):
        note(f"{file} has changed by more than additions, so this run goes on without that; the next run will use it")
        return latest
    note(f"{file} has changed; what it adds runs next, on the same workers")
    return edited
