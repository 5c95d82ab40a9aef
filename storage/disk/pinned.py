"""Reading a store lazily, although a later run may put another in its place."""

from pathlib import Path
from typing import Any, Self

from zarr.core.buffer import Buffer
from zarr.storage import LocalStore

from ..errors import InputError


class PinnedStore(LocalStore):
    """A read fails once the store has been replaced. Zarr's own would put the new numbers under the old labels."""

    def __init__(self, root: Path) -> None:
        super().__init__(root.absolute(), read_only=True)
        self._opened = self._identity()

    def with_read_only(self, read_only: bool = False) -> Self:
        return self

    async def get(self, *arguments: Any, **options: Any) -> Buffer | None:
        return self._checked(await super().get(*arguments, **options))

    def get_sync(self, *arguments: Any, **options: Any) -> Buffer | None:
        return self._checked(super().get_sync(*arguments, **options))

    def _identity(self) -> tuple[int, int] | None:
        try:
            about = (self.root / "zarr.json").stat()
        except FileNotFoundError:
            return None
        return about.st_ino, about.st_mtime_ns

    def _checked(self, content: Buffer | None) -> Buffer | None:
        if self._identity() != self._opened:
            raise InputError(f"{self.root}: has been replaced since it was opened; open it again")
        return content
