"""Writing regions and findings as a COCO dataset file."""

import json
import os
from collections.abc import Iterable, Sequence
from typing import Any

from heritage_core.findings import Finding, Status
from heritage_core.outputs import atomic_path
from heritage_core.photos import Photo
from heritage_core.regions import Region
from heritage_core.rle import encode_rle

REGION_CATEGORY = "region"


class CocoWriter:
    """Collects results a photo at a time, keeping no pixels, then saves them atomically."""

    def __init__(self) -> None:
        self._images: list[dict[str, Any]] = []
        self._annotations: list[dict[str, Any]] = []
        self._categories: dict[str, dict[str, Any]] = {}

    def add_regions(self, photo: Photo, regions: Iterable[Region], **details: object) -> None:
        """Add unlabelled proposals. `details` become extra keys of the image's record."""
        self._add_image(photo, details)
        category = self._category(REGION_CATEGORY, None)
        for region in regions:
            self._add(photo, region, category, score=region.score, status=Status.SUGGESTED)

    def add_findings(self, photo: Photo, findings: Sequence[Finding], **details: object) -> None:
        """Add findings. `parent_id` links one to its parent, if that is among them."""
        self._add_image(photo, details)
        ids = {finding: len(self._annotations) + n for n, finding in enumerate(findings, 1)}
        for finding in findings:
            self._add(
                photo,
                finding.region,
                self._category(finding.label, finding.family),
                score=finding.score,
                status=finding.status,
                kind=finding.kind,
                reason=finding.reason,
                parent_id=ids.get(finding.parent) if finding.parent else None,
                model=finding.model,
            )

    def save(self, path: str | os.PathLike[str]) -> None:
        dataset = {
            "info": {"heritage_format": 1},
            "images": self._images,
            "categories": list(self._categories.values()),
            "annotations": self._annotations,
        }
        # Pure ASCII, because pycocotools opens files in the platform's default encoding.
        with atomic_path(path) as draft, draft.open("w", encoding="ascii") as file:
            json.dump(dataset, file, separators=(",", ":"), allow_nan=False)

    def _add_image(self, photo: Photo, details: dict[str, object]) -> None:
        size = {"width": photo.width, "height": photo.height}
        self._images.append({"id": len(self._images) + 1, "file_name": photo.name} | size | details)

    def _category(self, name: str, family: str | None) -> int:
        record = {"id": len(self._categories) + 1, "name": name, "supercategory": family or ""}
        return int(self._categories.setdefault(name, record)["id"])

    def _add(self, photo: Photo, region: Region, category: int, **fields: object) -> None:
        annotation = {
            "id": len(self._annotations) + 1,
            "image_id": len(self._images),
            "category_id": category,
            "bbox": [round(value, 2) for value in region.box.xywh],
            "area": round(region.area, 2),
            "iscrowd": 0,
            **{key: value for key, value in fields.items() if value is not None},
        }
        if region.mask is not None:
            annotation["segmentation"] = encode_rle(region.mask, photo.width, photo.height)
        self._annotations.append(annotation)
