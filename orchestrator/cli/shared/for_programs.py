"""Output that other programs read."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from ....storage.errors import InputError


def check_one_format(*, csv: bool, as_json: bool) -> None:
    """Refuse a request for both formats."""
    if csv and as_json:
        raise InputError("give --csv or --json, not both")


def print_json(value: object) -> None:
    """Print strict JSON, in which a number that is undefined is null."""
    print(json.dumps(_plain(value), indent=1))


def _plain(value: Any) -> object:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not np.isfinite(value) else value
