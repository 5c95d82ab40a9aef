"""What the drivers of one submission hand down to each other."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from ...storage.disk.fence import write_file
from ..clusters.profile import Profile, read_profile
from ..clusters.schedulers import Site

CHAIN = "chain.json"
PROFILE = "profile.toml"  # as it was at `submit`. `cancel` deletes it, and without it no queued driver starts work


@dataclass(frozen=True)
class Chain:
    """How a submitted campaign has fared."""

    campaign: str = ""  # the files that were given to `submit`
    profile: str = ""
    pending: int | None = None  # tasks, as the last driver found them
    fruitless: int = 0  # drivers in a row that finished none
    revivals: int = 0  # drivers that the login node has queued since one last started
    bad_hosts: list[str] = field(default_factory=list)  # on which a driver has failed
    started_anew: str = ""  # why, if a driver had to


def saved_profile(folder: Path, named: Path, site: Site) -> Profile:
    """Read the profile as `submit` had it, with the path that the user `named`, for this `site`."""
    return replace(read_profile(folder / PROFILE), path=named, site=site)


def read_chain(folder: Path) -> Chain:
    """Read the record of the campaign in `folder`. It is empty if there is none."""
    try:
        return Chain(**json.loads((folder / CHAIN).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return Chain()


def write_chain(folder: Path, chain: Chain) -> None:
    """Save the record. This process must hold the folder."""
    write_file(folder / CHAIN, json.dumps(asdict(chain)).encode())
