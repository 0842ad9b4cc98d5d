"""A IIIF Presentation 3 manifest, with each record as a Web Annotation."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from heritage_core import SettingsError, photo_header
from heritage_core.files import atomic_folder
from heritage_survey.exports.records import Selection, checking_of
from heritage_survey.exports.streaming import write_json
from heritage_survey.inventory.entries import Entry
from heritage_survey.inventory.reader import SurveyPhoto
from heritage_survey.store.pictures import picture_key, read_picture

_CONTEXT = "http://iiif.io/api/presentation/3/context.json"
_NAV_PLACE = "http://iiif.io/api/extension/navplace/context.json"


def export_iiif(selection: Selection, path: Path) -> int:
    """Write `manifest.json` and the previews, for a web server to serve at the base URL."""
    base, inventory, count = _base(selection.base_url), selection.inventory, 0

    def canvases(folder: Path) -> Iterator[dict[str, Any]]:
        nonlocal count
        for number, photo in enumerate(selection.chosen_photos, 1):
            if photo.is_missing:  # A photo that was deleted must not be published.
                continue
            name, uri = f"images/{picture_key(photo.digest)}.jpg", f"{base}/canvas/{number}"
            (folder / name).write_bytes(read_picture(inventory.folder, photo.digest, "photo.jpg"))
            width, height = photo_header(folder / name).size
            image = {"id": f"{base}/{name}", "type": "Image", "format": "image/jpeg"}
            annotations = [
                _annotation(selection, uri, photo, entry, (count := count + 1))
                for entry in selection.entries_of(photo)
            ]
            yield _canvas(
                selection, uri, photo, {**image, "width": width, "height": height}, annotations
            )

    with atomic_folder(path) as folder:
        (folder / "images").mkdir()
        manifest: dict[str, Any] = {
            "@context": [_NAV_PLACE, _CONTEXT] if selection.decimals is not None else _CONTEXT,
            "id": f"{base}/manifest.json",
            "type": "Manifest",
            "label": {"none": [inventory.options.title or "Survey"]},
            "summary": {"none": [selection.date, *selection.notices]},
        }
        if credit := inventory.options.credit:
            manifest["requiredStatement"] = {
                "label": {"en": ["Credit"]},
                "value": {"none": [credit]},
            }
        write_json(folder / "manifest.json", manifest, "items", canvases(folder))
    return count


def _base(url: str | None) -> str:
    parts = urlsplit(url or "")
    if parts.scheme not in ("http", "https") or not parts.netloc or parts.query or parts.fragment:
        raise SettingsError(
            "IIIF needs the web address at which the folder will be served; "
            "add --base-url https://HOST/FOLDER"
        )
    return quote(parts.geturl().rstrip("/"), safe=":/%@[]")


def _canvas(
    selection: Selection,
    uri: str,
    photo: SurveyPhoto,
    image: dict[str, Any],
    annotations: list[dict[str, Any]],
) -> dict[str, Any]:
    """The canvas of a photo. It has the full photo's size, so boxes keep their pixels."""
    painting = {"id": f"{uri}/image", "type": "Annotation", "motivation": "painting"}
    painting_page = {"id": f"{uri}/painting", "type": "AnnotationPage"}
    canvas = {
        "id": uri,
        "type": "Canvas",
        "label": {"none": [photo.name]},
        "width": photo.width,
        "height": photo.height,
        "items": [painting_page | {"items": [painting | {"body": image, "target": uri}]}],
    }
    if annotations:
        canvas["annotations"] = [
            {"id": f"{uri}/findings", "type": "AnnotationPage", "items": annotations}
        ]
    if position := selection.position(photo):
        point = {"type": "Point", "coordinates": position[::-1]}
        feature = {"type": "Feature", "properties": {}, "geometry": point}
        canvas["navPlace"] = {"type": "FeatureCollection", "features": [feature]}
    return canvas


def _annotation(
    selection: Selection, canvas: str, photo: SurveyPhoto, entry: Entry, number: int
) -> dict[str, Any]:
    x1, y1, x2, y2 = entry.box.clipped(photo.width, photo.height).pixel_bounds()
    selector = {
        "type": "FragmentSelector",
        "conformsTo": "http://www.w3.org/TR/media-frags/",
        "value": f"xywh={x1},{y1},{x2 - x1},{y2 - y1}",
    }
    texts = selection.names.label(entry.label), f"status: {entry.status}", f"source: {entry.source}"
    details = {"object": entry.object} | checking_of(entry)
    cited = [f"{key}: {value}" for key, value in details.items() if value]
    return {
        "id": f"{canvas}/finding/{number}",
        "type": "Annotation",
        "motivation": "tagging",
        "body": [
            {"type": "TextualBody", "format": "text/plain", "value": text}
            for text in (*texts, *cited)
        ],
        "target": {"type": "SpecificResource", "source": canvas, "selector": selector},
    }
