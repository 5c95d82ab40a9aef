"""Giving settings their keys and their labels."""

from collections.abc import Iterable
from pathlib import Path

from ...storage.errors import at
from ..campaign.model import SettingRequest
from .keys import setting_key
from .labels import setting_entry
from .scenarios import Keyed, PlannedSetting, Setting


def plan_setting(request: SettingRequest, home: Path) -> PlannedSetting:
    """Key and describe one setting. Raises InputError where its program cannot run with these parameters."""
    method, preparation = request.method, request.method.preparation()
    with at(request.place):
        key = setting_key(method)
        setting = Setting(key, method, Keyed(setting_key(preparation), preparation) if preparation else None)
    return PlannedSetting(setting, setting_entry(key, method, home), request.place)


def distinct(settings: Iterable[PlannedSetting]) -> list[PlannedSetting]:
    """Keep the first of the settings that share a key."""
    by_key: dict[str, PlannedSetting] = {}
    for one in settings:
        by_key.setdefault(one.setting.key, one)
    return list(by_key.values())
