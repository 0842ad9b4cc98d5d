"""What a photo's folders say about where it was taken."""

from collections.abc import Sequence

from heritage_core import SettingsError
from heritage_core.texts import fold

_BUILDING_LEVELS = ("building", "dwelling", "house", "建筑", "院落", "民居", "宅院", "site")


def building_depth(levels: Sequence[str], building_level: str | None) -> int | None:
    """How many folders name a building. None means that every folder of photos is one."""
    names = [fold(level) for level in levels]
    if building_level is not None:
        if fold(building_level) not in names:
            raise SettingsError(f"'{building_level}' is not one of the levels given in --levels")
        return names.index(fold(building_level)) + 1
    for name in _BUILDING_LEVELS:
        if name in names:
            return names.index(name) + 1
    if "component" in names[1:]:
        return names.index("component")
    return len(names) or None


def building_of(name: str, depth: int | None) -> str:
    """The folders that name a photo's building. They are empty for the top folder."""
    return "/".join(name.split("/")[:-1][:depth])
