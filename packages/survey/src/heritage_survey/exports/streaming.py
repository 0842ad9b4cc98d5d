"""Writing JSON whose one long list is never in memory whole."""

import json
from collections.abc import Iterable
from pathlib import Path


def write_json(path: Path, head: dict[str, object], key: str, items: Iterable[object]) -> int:
    """Write `head`, with the `items` as a list under `key`. Returns their number."""
    count = 0
    with path.open("w", encoding="utf-8") as file:
        file.write(json.dumps(head | {key: []}, ensure_ascii=False).removesuffix("]}"))
        for count, item in enumerate(items, 1):
            file.write("," * (count > 1) + json.dumps(item, ensure_ascii=False))
        file.write("]}")
    return count
