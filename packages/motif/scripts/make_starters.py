"""Train the starters that heritage-motif ships.

DATA holds `ornament`, `dwellings`, `facades`, `motifs` and `motif_boxes.json`. WORK keeps
proposals, features and finished networks, so the script can be stopped and run again. The shipped
files were drawn with the fonts AR PL UKai and Noto Serif CJK Bold.
"""

import argparse
import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shared_networks
import synthetic
from PIL import Image, ImageOps

from heritage_candidates import SamProposer
from heritage_core import Annotation, ArrayCache, Box, Sample, Taxonomy, load_dataset
from heritage_encoders import EncoderLoader
from heritage_encoders.runtime import weights_digest
from heritage_motif import TAXONOMIES, DenseMotifs, FeatureExtractor, check_taxonomies
from heritage_motif.dense import starter_files as starters
from heritage_motif.dense.arrays import arrays_of
from heritage_motif.training.close_ups import training_pictures
from heritage_motif.training.dense_training import DenseTrainer

FACADE_LABELS = {"deco": "facade_ornament", "pillar": "column"}
# One façade in so many gets a close-up, and teaches the proposal network. The rest are extra.
FACADE_STEP = 8
CREDIT = "The {} starter of heritage-motif, CC BY-SA 4.0. Its README credits the photos."
CACHE_LIMIT = 20 * 1024**3


def east_asian_photos(data: Path) -> list[Sample]:
    """Return the training photos of ornament and dwellings, grouped by site where it is known."""
    return [x for name in ("ornament", "dwellings") for x in load_dataset(data / name / "train")]


def facades(data: Path) -> list[Sample]:
    """Return CMP Facade's training photos. They box six classes, and may show any of the others."""
    samples = []
    for sample in load_dataset(data / "facades/train"):
        boxes = [replace(a, label=FACADE_LABELS.get(a.label, a.label)) for a in sample.annotations]
        samples.append(replace(sample, annotations=tuple(boxes)))
    boxed = {label for sample in samples for label in sample.labels}
    others = tuple(x.id for x in Taxonomy.load("european").labels if x.id not in boxed)
    return [replace(sample, possible=others) for sample in samples]


def synthetic_pictures(
    data: Path, photos: Sequence[Sample], fonts: Sequence[Path], folder: Path
) -> Iterator[Sample]:
    """Write collages of museum pictures, and every second photo with rare motifs pasted on it."""

    def save(
        name: str, picture: Image.Image, boxes: Sequence[Annotation], **rest: object
    ) -> Sample:
        picture.save(path := folder / f"{name}.png", compress_level=1)
        return Sample(name=path.name, path=path, annotations=tuple(boxes), **rest)

    museum = load_dataset(data / "motif_boxes.json").samples
    pictures = [Image.fromarray(sample.load().pixels) for sample in museum]
    random = np.random.default_rng(1)
    for number, four in enumerate(random.permutation(len(museum)).reshape(-1, 4)):
        shown = [
            synthetic.as_relief(pictures[n], random) if random.random() < 0.4 else pictures[n]
            for n in four
        ]
        sheet = synthetic.collage([*zip(shown, (museum[n].annotations for n in four), strict=True)])
        possible = tuple(label for n in four for label in museum[n].possible)
        yield save(f"collage-{number}", *sheet, possible=possible)

    motifs = {label.id for label in Taxonomy.load("chinese").labels if label.kind == "motif"}
    crops = [
        (a.label, picture.crop(a.box))
        for sample, picture in zip(museum, pictures, strict=True)
        for a in sample.annotations
        if a.label in motifs and min(a.box.width, a.box.height) >= 32
    ]
    counts = Counter(label for label, _ in crops)
    chances = np.array([counts[label] ** -0.6 for label, _ in crops])
    for number, sample in list(enumerate(photos))[::2]:
        random, examples = np.random.default_rng([2, number]), []
        for label, crop in (
            crops[n] for n in random.choice(len(crops), 4, p=chances / chances.sum())
        ):
            small = ImageOps.contain(crop, (256, 256))
            is_carved = random.random() < 0.7
            examples.append((label, synthetic.as_relief(small, random) if is_carved else small))
        for label in ("calligraphy", "calligraphy", str(random.choice(synthetic.PATTERNS))):
            examples.append((label, synthetic.drawn_example(label, fonts, random)))
        photo = ImageOps.mirror(Image.fromarray(sample.load().pixels))
        boxes = [
            replace(a, box=Box(photo.width - a.box.x2, a.box.y1, photo.width - a.box.x1, a.box.y2))
            for a in sample.annotations
        ]
        pasted = synthetic.paste_examples(photo, boxes, examples, random)
        group = {"group": sample.group}
        yield save(f"pasted-{number}", *pasted, possible=sample.possible, columns=group)


def train(
    name: str,
    samples: Sequence[Sample],
    extra: Sequence[Sample],
    features: FeatureExtractor,
    work: Path,
) -> None:
    """Train the starter with this `name`, and replace its file."""
    trainer = DenseTrainer(
        untrained=DenseMotifs.from_taxonomies(starters.STARTERS[name], features, starters=False),
        folder=work / name,
        show_progress=True,
    )
    dense, record, _ = trainer.train(samples, {}, extra)
    print(f"{name}: F1 {record.f1:.3f} on held-out sites, from {dense.decoder.gate.floor}")
    weights = replace(dense.detectors[0].weights, credit=CREDIT.format(name))
    starters.write_starter(name, *weights.to_record())


def write_words() -> None:
    """The vectors of every description that a default survey uses."""
    siglip = EncoderLoader(precision="fp32", cache=False).load("siglip2-base").parts[0]
    taxonomies = check_taxonomies(TAXONOMIES)
    labels = [*(x for t in taxonomies for x in t.labels), *Taxonomy.load("traditions").labels]
    descriptions = [
        *(text for x in labels for text in x.descriptions or [x.name().replace("_", " ")]),
        *(text for t in taxonomies for text in t.scenes),
    ]
    texts = sorted({f"a photo of {text}" for text in descriptions})
    about = {"texts": texts, "weights": weights_digest(siglip.folder / "model.safetensors")}
    starters.write_starter(
        starters.WORDS, about, {"vectors": siglip.embed_text(texts).astype("float16")}
    )


def write_credits(data: Path) -> None:
    """List the title, author, licence and source of each picture of the East Asian starter."""
    rows = []
    for name in ("ornament", "dwellings", "motifs"):
        with (data / name / "credits.csv").open(encoding="utf-8", newline="") as file:
            rows += [row for row in csv.DictReader(file) if row["licence"] != "unconfirmed"]
    path = starters.FOLDER / "east-asian-credits.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        columns = "title", "author", "licence", "source"
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("work", type=Path, metavar="WORK")
    parser.add_argument("--fonts", type=Path, nargs="+", required=True, help="of Chinese")
    shared = starters.WORDS, starters.PROJECTION, starters.PROPOSALS
    parts = [*shared, *starters.STARTERS, starters.STUDENT]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, help="keep the others")
    arguments = parser.parse_args()
    data, work = arguments.data, arguments.work
    for name in starters.STARTERS:
        (work / name).mkdir(parents=True, exist_ok=True)
    if starters.WORDS in arguments.only:
        write_words()
    loader = EncoderLoader(cache=ArrayCache("features", work, CACHE_LIMIT))
    features = FeatureExtractor.load(loader)
    photos, european = east_asian_photos(data), facades(data)
    main_facades = european[::FACADE_STEP]
    extra = list(synthetic_pictures(data, photos, arguments.fonts, work / "east-asian"))
    if starters.PROJECTION in arguments.only:
        projection = shared_networks.fit_projection([*photos[::2], *main_facades], features)
        starters.write_starter(starters.PROJECTION, {}, arrays_of(projection))
    if starters.PROPOSALS in arguments.only:
        sam = SamProposer(cache=ArrayCache("sam", work, CACHE_LIMIT))
        network = shared_networks.fit_proposal_network([photos, main_facades], features, sam, work)
        starters.write_starter(starters.PROPOSALS, {}, arrays_of(network))
    if "east-asian" in arguments.only:
        train("east-asian", photos, extra, features, work)
        write_credits(data)
    if "european" in arguments.only:
        train(
            "european", main_facades, [x for x in european if x not in main_facades], features, work
        )
    if starters.STUDENT in arguments.only:
        pictures = {
            "chinese": training_pictures(photos, extra, {}),
            "european": training_pictures(main_facades, european[1::4], {}),
        }
        student = shared_networks.fit_student(pictures, loader, work)
        starters.write_starter(starters.STUDENT, {}, arrays_of(student))


if __name__ == "__main__":
    main()
