"""Serve an exported detector on a folder of photos, and write its findings as COCO.

    heritage-motif export chinese -o chinese.onnx
    python serve_onnx.py chinese.onnx PHOTOS findings.json [THREADS]

It needs only onnxruntime, numpy and Pillow.
"""

import json
import os
import sys
import time
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Before the import.
import numpy as np
import onnxruntime
from PIL import Image, ImageOps


def main(model: str, photos: str, output: str, threads: str = "0") -> None:
    """Run the `model` file on so many `threads`, where 0 means all cores."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(threads)
    session = onnxruntime.InferenceSession(model, options)
    suffixes = Image.registered_extensions()
    paths = sorted(path for path in Path(photos).rglob("*") if path.suffix.lower() in suffixes)
    images, annotations, categories, seconds = [], [], {}, []
    for number, path in enumerate(paths, 1):
        start = time.perf_counter()
        with Image.open(path) as file:
            image = ImageOps.exif_transpose(file).convert("RGB")
        columns = session.run(["box", "label", "score", "status"], {"picture": np.asarray(image)})
        seconds.append(time.perf_counter() - start)
        name, (width, height) = path.relative_to(photos).as_posix(), image.size
        images.append({"id": number, "file_name": name, "width": width, "height": height})
        for box, label, score, status in zip(*(x.tolist() for x in columns), strict=True):
            x1, y1, x2, y2 = box
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": categories.setdefault(label, len(categories) + 1),
                    "bbox": [x1, y1, x2 - x1, y2 - y1],
                    "area": (x2 - x1) * (y2 - y1),
                    "iscrowd": 0,
                    "score": score,
                    "status": status,
                }
            )
    named = [{"id": number, "name": label} for label, number in categories.items()]
    coco = {"images": images, "categories": named, "annotations": annotations}
    Path(output).write_text(json.dumps(coco), encoding="utf-8")
    print(f"{len(annotations)} findings in {len(paths)} photos; median {np.median(seconds):.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
