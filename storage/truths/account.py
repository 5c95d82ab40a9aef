"""What the user was told while a truth store was made. It is kept with the store, and enters no digest."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from ..disk.zarr_stores import peek_attributes, update_attributes
from ..messages import log_all

ATTRIBUTE = "imputesweep_account"  # of the root


@dataclass(frozen=True)
class Account:
    """What was read and set aside, and what looked wrong."""

    lines: Sequence[str] = ()
    warnings: Sequence[str] = ()

    def __add__(self, later: "Account") -> "Account":
        return Account([*self.lines, *later.lines], [*self.warnings, *later.warnings])

    def without_folders(self, files: Sequence[Path]) -> "Account":
        """Call these files by their names alone, since a report that quotes the account is passed around."""

        def shortened(text: str) -> str:
            for file in files:
                text = text.replace(str(file), file.name)
            return text

        return Account(list(map(shortened, self.lines)), list(map(shortened, self.warnings)))

    def log(self) -> None:
        """Tell it to the user."""
        log_all(self.lines, self.warnings)


def keep_account(store: Path, account: Account) -> None:
    """Put an account in a whole truth store, in place of any other."""
    update_attributes(store, {ATTRIBUTE: asdict(account)})


def read_account(store: Path) -> Account:
    """Read a store's account. That of a store which kept none is empty."""
    return Account(**peek_attributes(store).get(ATTRIBUTE, {}))
