"""Zero-shot precision and recall on every fourth validation façade, and the choice of taxonomy.

python packages/motif/benchmarks/zero_shot.py "$HERITAGE_DATA"
"""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path

from heritage_core import Annotation, Finding, Kind, find_photos, load_dataset, load_photo
from heritage_core.commands import progress
from heritage_eval import score_boxes
from heritage_survey import PRESETS, Pipeline

# From our labels to CMP Facade's. Every other motif is its "deco". It has no boxes for other
# components, such as arches and towers, so those are not scored.
CLASSES = {
    **dict.fromkeys(("window", "stained_glass", "dormer"), "window"),
    **dict.fromkeys(("balcony", "balustrade"), "balcony"),
    **dict.fromkeys(("cornice", "pediment"), "cornice"),
    **dict.fromkeys(("column", "capital"), "pillar"),
    "door": "door",
}


def as_annotation(finding: Finding) -> Annotation | None:
    label = CLASSES.get(finding.label, "deco" if finding.kind is Kind.MOTIF else None)
    return label and Annotation(label, finding.box, finding.score)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--presets", nargs="+", default=list(PRESETS), choices=PRESETS)
    arguments = parser.parse_args()
    truth = load_dataset(arguments.data / "facades/val")
    truth = replace(truth, samples=truth.samples[::4])
    for preset in arguments.presets:
        pipeline = Pipeline.from_preset(preset)
        found = {
            sample.name: list(filter(None, map(as_annotation, pipeline.find(sample.load()).kept())))
            for sample in progress(truth.samples)
        }
        scores = score_boxes(truth, found)
        print(f"{preset}: precision {scores.precision}, recall {scores.recall}, F1 {scores.f1}")
        for name, c in scores.classes.items():
            print(
                f"  {name}: {c.support} true, {c.predicted} found, {c.precision:.2f}/{c.recall:.2f}"
            )
        labeller = pipeline.recognizer.classifier
        for folder in ("east_asia", "field", "facades/val"):
            photos = map(load_photo, find_photos(arguments.data / folder))
            print(
                f"  {folder}:",
                dict(Counter(labeller.taxonomy_for(p).id for p in photos)),
                flush=True,
            )


if __name__ == "__main__":
    main()
