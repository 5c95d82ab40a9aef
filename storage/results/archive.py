"""Making the results store match the campaign, without losing a result.

When the campaign has changed, or the store is damaged or of an earlier format, a new store is filled from the old ones
and takes the place of the current one. That moves to `archive/`, where a store stays for as long as it holds a task
that the current one does not.
"""

import shutil
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..disk.fence import building_site, make_folder, move, remove
from ..disk.files import sync_tree
from ..disk.zarr_stores import consolidate, peek_attributes, update_attributes
from ..messages import log, note, some
from .commit import discard_record, redo_path, replay
from .folder import ARCHIVE
from .layout import FORMAT_VERSION, Layout
from .merging import fill, find_overlaps, plan_merger
from .migration import Format1Store, is_format_1, replay_format_1
from .reading import check_version
from .salvage import OldStore
from .schema import CAMPAIGN_TEXT, create, layout_digest


def arrange(store: Path, layout: Layout) -> NDArray[np.int8]:
    """Bring `store` to `layout` and return its `status`. Safe to cut short.

    The store is created, extended, migrated or healed as need be. Tasks whose results were damaged become pending.
    """
    check_version(store)
    _finish_commit(store)
    current = OldStore(store) if _has_layout(store, layout) else None
    if current and current.is_whole() and not current.is_half_written():
        text = layout.attributes.get(CAMPAIGN_TEXT)
        assert current.status is not None
        if peek_attributes(store).get(CAMPAIGN_TEXT) != text:
            update_attributes(store, {CAMPAIGN_TEXT: text})
        return current.status
    return _rebuild(store, layout, current)


def known_status(store: Path, layout: Layout) -> NDArray[np.int8]:
    """Return the `status` that `arrange` would give, a commit in progress aside. Nothing is written."""
    if _has_layout(store, layout) and (current := OldStore(store)).is_whole():
        assert current.status is not None
        return current.status
    overlaps = [overlap for old in _history(store) for overlap in find_overlaps(old, layout)]
    return plan_merger(layout, overlaps).status


def _has_layout(store: Path, layout: Layout) -> bool:
    return peek_attributes(store).get("layout") == layout_digest(layout)


def _finish_commit(store: Path) -> None:
    """Finish a commit that was cut short, and remove the temporary files that it left."""
    if not redo_path(store).exists():
        return
    if store.exists():
        (replay_format_1 if is_format_1(store) else replay)(store)
        for leftover in list(store.rglob(".*.partial")):
            remove(leftover)
    discard_record(store)


def _archived(store: Path) -> list[Path]:
    return sorted(store.parent.glob(f"{ARCHIVE}/[0-9]*.zarr"))


def _history(store: Path, current: OldStore | None = None) -> list[OldStore]:
    """Open the archived stores, oldest first, and then the current one, unless it is given."""
    history: list[OldStore] = []
    for path in [*_archived(store), store] if store.exists() else _archived(store):
        check_version(path)
        if current and path == store:
            history.append(current)
        else:
            history.append(Format1Store(path, history) if is_format_1(path) else OldStore(path))
    return history


def _rebuild(store: Path, layout: Layout, current: OldStore | None) -> NDArray[np.int8]:
    """Fill a new store from the old ones, and put it in the place of `store`."""
    history = _history(store, current)
    overlaps = [overlap for old in history for overlap in find_overlaps(old, layout)]
    merger = plan_merger(layout, overlaps)
    fresh = building_site(store) / f"{store.stem}.next"
    shutil.rmtree(fresh, ignore_errors=True)
    create(fresh, layout)
    fill(fresh, layout, merger)
    consolidate(fresh)
    sync_tree(fresh)

    for old in history:
        _tell_of(old, is_current=old.path == store)
    superseded = {overlap.old.path for overlap in overlaps if overlap.is_superseded}
    if store.exists():
        retired = _retire(store)
        if store in superseded:
            superseded = superseded - {store} | {retired}
    move(fresh, store)
    for path in sorted(superseded):
        remove(path)
    return merger.status


def _tell_of(old: OldStore, *, is_current: bool) -> None:
    if old.damage:
        log.warning(
            f"{old.path}: is damaged at {some(sorted(old.damage))}; "
            "all that is sound is kept, and the tasks that lost results will be computed again"
        )
    elif is_current and old.is_half_written():
        log.warning(f"{old.path}: a write to its sums was never finished, so their tasks will be computed again")
    if is_current and isinstance(old, Format1Store):
        note(f"{old.path}: brought to format {FORMAT_VERSION}, which earlier releases cannot use")


def _retire(store: Path) -> Path:
    """Move the store to the archive, under the next number."""
    archive, archived = store.parent / ARCHIVE, _archived(store)
    number = int(archived[-1].stem) + 1 if archived else 1
    make_folder(archive)
    move(store, retired := archive / f"{number:05}.zarr")
    return retired
