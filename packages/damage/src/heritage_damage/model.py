"""A damage model: mapping, predicting, and its folder."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from heritage_core import (
    ArrayCache,
    Finding,
    Findings,
    Label,
    ModelCard,
    OutputError,
    Photo,
    PhotoSource,
    Reason,
    Region,
    Status,
    Term,
    load_photo,
)
from heritage_core.arrays import under
from heritage_core.files import file_digest
from heritage_core.photos import PathLike
from heritage_core.trust import Head, Judgement
from heritage_damage.backbones.loading import FrozenBackbone, open_backbone
from heritage_damage.classifier import Classifier
from heritage_damage.maps.cells import NOT_ASSESSED, Cells
from heritage_damage.maps.damage_map import DamageMap
from heritage_damage.vocabulary import name_classes, remainder_label
from heritage_encoders import Encoder, EncoderLoader, several
from heritage_encoders.runtime import Compute
from heritage_learn import ModelFolder, Part

TASK, STARTER = "damage", "cracks"

_HEAD, _SKY = Part("head", "thresholds.statuses"), Part("sky")
_BACKBONE = Part("", "preprocessing.backbone")
_MAPPERS = {name: Part(name, f"thresholds.{name}") for name in ("dense", "painted", "cracks")}
_MIN_DAMAGE = 0.005
"""A close-up that is classified by its map has a damage if that covers this share of it."""


class Mapper(Protocol):
    """Makes the grid of a model's maps. All but a `Classifier` also have `part` and `to_record`."""

    def map(self, photo: Photo, labels: Sequence[Label], tile: int | None) -> Cells:
        """Map a `photo` into the `labels`, in windows of `tile` px or of the default size."""


class DamageModel:
    """Maps the damage in whole photos, and classifies close-ups of walls.

    `DamageModel()` is the starter, which outlines cracks and needs no download. `load` opens a
    trained model, and a `Painter` teaches one. It is a `CropClassifier`, a `PictureClassifier` and
    a `Finder`. Threads can share one, and it can be pickled.

    Args:
        device: auto, cpu, cuda, cuda:N or mps.
        precision: auto, fp32 or bf16.

    Attributes:
        card: What its `model.json` holds.
        mapper: Makes its maps.
        backbone: Its frozen network. The starter has none.
        classifier: The head that judges close-ups, if it was trained on them.

    Examples:
        >>> [label.name() for label in DamageModel().map("wall.jpg").labels]
        ['Cracks', 'No crack found']
        >>> from heritage_damage import train_damage
        >>> model = DamageModel.load(train_damage("patches", "plaster").model)
        >>> model.predict("patches/algae/0-0.png").label
        'algae'
    """

    def __init__(self, *, device: str = "auto", precision: str = "auto") -> None:
        from heritage_damage.dense.blocks import BlockRunner
        from heritage_damage.dense.cracks import CrackMapper
        from heritage_damage.starters.network import load_crack_network

        damages, families = name_classes([STARTER])
        remainder = remainder_label(damages)
        weights = Path(__file__).with_name("starters") / f"{STARTER}.safetensors"
        self.card = ModelCard(
            task=TASK,
            classes=(*damages, remainder),
            families=families,
            thresholds={"undamaged": [remainder.id]},
            scores={},
            training={"starter": STARTER},
            data_fingerprint="",
            seed=0,
            versions={},
            files={weights.name: file_digest(weights)},
        )
        runner = BlockRunner(load_crack_network(), Compute.choose(device, precision))
        self.mapper: Any = CrackMapper(runner)
        self.backbone: FrozenBackbone | None = None
        self.classifier: Classifier | None = None

    @classmethod
    def of(
        cls,
        card: ModelCard,
        mapper: Mapper,
        backbone: FrozenBackbone | None = None,
        classifier: Classifier | None = None,
    ) -> Self:
        """Put a model together from its parts, which become the attributes of those names."""
        model = cls.__new__(cls)
        model.card, model.mapper = card, mapper
        model.backbone, model.classifier = backbone, classifier
        return model

    @classmethod
    def load(
        cls,
        folder: PathLike,
        *,
        device: str = "auto",
        precision: str = "auto",
        cache: ArrayCache | bool = False,
        encoder: Encoder | None = None,
    ) -> "DamageModel":
        """Open a model. It needs no network, and no Keras unless its backbone is a Keras model.

        Args:
            folder: A model folder. "cracks" is the starter, unless a model has that name.
            device: auto, cpu, cuda, cuda:N or mps.
            precision: auto, fp32 or bf16.
            cache: Keep features between runs: True, False or an `ArrayCache`.
            encoder: The object that it was trained on, if that was no network.
        """
        if str(folder) == STARTER and not Path(folder, ModelCard.FILE_NAME).exists():
            return cls(device=device, precision=precision)
        loader = EncoderLoader(
            device=device, precision=precision, cache=cache, custom_encoder=encoder
        )
        with ModelFolder.open(folder, TASK) as stored:
            model = _read_model(stored, loader)
            if not cache:  # So that a server's first request does not wait for the network.
                model.predict(np.zeros((1, 1, 3), np.uint8))
        return model

    def save(self, folder: PathLike) -> None:
        """Write the model and its backbone in `folder`, which must be new or empty."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        if any(Path(folder).iterdir()):
            raise OutputError(f"{folder} is not empty; save the model in a new folder")
        parts: dict[Part, Any] = {}
        if self.classifier:
            parts = {_HEAD: self.classifier.head, _SKY: self.classifier.sky}
        if self.mapper is not self.classifier:
            parts[_MAPPERS[self.mapper.part]] = self.mapper.to_record()
        card = replace(self.card, thresholds={"undamaged": self.undamaged})
        ModelFolder.write(Path(folder), card, parts | {_BACKBONE: self.backbone})

    @property
    def labels(self) -> tuple[Label, ...]:
        """Its classes, in the order of its outputs."""
        return self.card.classes

    @property
    def families(self) -> tuple[Term, ...]:
        """The families of its classes."""
        return self.card.families

    @property
    def undamaged(self) -> tuple[str, ...]:
        """The ids of the classes in which it finds no damage."""
        return tuple(self.card.thresholds["undamaged"])

    @property
    def fingerprint(self) -> str:
        """A short hash that changes whenever its results could."""
        return self.card.fingerprint

    def map(self, photo: PhotoSource, *, tile: int | None = None) -> DamageMap:
        """Map a `photo`. The network sees it in squares of `tile` pixels; smaller show more.

        If the material is unfamiliar, the map says so and assesses none of the photo.
        """
        photo = load_photo(photo)
        grid = self.mapper.map(photo, self.labels, tile)
        damage = DamageMap(
            photo.frame,
            labels=self.labels,
            undamaged=self.undamaged,
            model=self.fingerprint,
            **grid._asdict(),
        )
        if not damage.is_unfamiliar:
            return damage
        return replace(damage, cells=np.full_like(grid.cells, NOT_ASSESSED), bounds=())

    def find(self, photo: PhotoSource) -> Findings:
        """Map a `photo`, and return its areas as `DamageMap.findings` gives them."""
        return self.map(photo).findings()

    def find_all(self, photos: Iterable[PhotoSource]) -> list[Findings]:
        """Run `find` on each of the `photos` in turn. Each photo's windows run in batches."""
        return [self.find(photo) for photo in several(photos)]

    def predict(self, picture: PhotoSource) -> Finding:
        """Classify a close-up `picture`: a path, bytes, a Pillow image or an array."""
        return self.predict_all([picture])[0]

    def predict_all(self, pictures: Iterable[PhotoSource]) -> list[Finding]:
        """Classify close-ups in batches. Sky is rejected as unfamiliar.

        A model that learnt from outlines or strokes names the main damage on each one's map.
        """
        frames = []

        def load(picture: PhotoSource) -> Photo:
            frames.append(Region((photo := load_photo(picture)).frame))
            return photo

        photos = map(load, several(pictures))
        if self.classifier:
            judgements = self.classifier.judge(self.classifier.backbone.embed(photos))
        else:
            judgements = [_judge_by_map(self.map(photo)) for photo in photos]
        return Judgement.to_findings(frames, judgements, self.fingerprint)

    def classify(self, crops: Sequence[PhotoSource]) -> NDArray[np.float32]:
        """Give probabilities, len(crops) × len(labels). Those of a `classifier` are calibrated."""
        if classifier := self.classifier:
            vectors = classifier.backbone.embed(crops)
            return np.asarray(classifier.head.probabilities(vectors), np.float32)
        others = len(self.labels) - 1
        rows = [
            [x.score if label.id == x.label else (1 - x.score) / others for label in self.labels]
            for x in self.predict_all(crops)
        ]
        return np.array(rows, np.float32).reshape(-1, len(self.labels))


def _judge_by_map(damage: DamageMap) -> Judgement:
    """Label a close-up by the largest damage on its map, or else by the largest class."""
    labels = damage.labels
    if not (shares := damage.shares):
        return Judgement(labels[-1], 1 / len(labels), Status.REJECTED, Reason.UNFAMILIAR)
    damages = [x for x in shares if x not in damage.undamaged and shares[x] >= _MIN_DAMAGE]
    index = [label.id for label in labels].index(max(damages or shares, key=shares.__getitem__))
    score = float(damage.scores[damage.cells == index].mean(dtype=float))
    return Judgement(labels[index], min(score, 1), Status.SUGGESTED)


def _read_model(stored: ModelFolder, loader: EncoderLoader) -> DamageModel:
    """Read a `stored` model, to run as the `loader` says."""
    from heritage_damage.dense.blocks import BlockRunner
    from heritage_damage.dense.cracks import CrackMapper
    from heritage_damage.dense.mapper import DenseMapper
    from heritage_damage.dense.tokens import TokenReader
    from heritage_damage.painting.features import FeatureReader
    from heritage_damage.painting.mapper import PaintedMapper

    card, compute = stored.card, Compute.choose(loader.device, loader.precision)
    records = {
        name: (stored.details(part), stored.arrays(part))
        for name, part in _MAPPERS.items()
        if part in stored
    }
    if record := records.get(CrackMapper.part):
        return DamageModel.of(card, CrackMapper(BlockRunner.from_arrays(record[1], compute)))
    backbone = open_backbone(stored.path, stored.details(_BACKBONE), loader)
    if record := records.get(PaintedMapper.part):
        runner = BlockRunner.from_arrays(under("network", record[1]), compute)
        reader = FeatureReader(TokenReader(backbone), runner)
        return DamageModel.of(card, PaintedMapper.from_record(*record, reader), backbone)
    head, sky = stored.trusted_head(_HEAD), Head.from_arrays(stored.arrays(_SKY))
    classifier = Classifier(backbone, head, sky, card.preprocessing["training_side"])
    if not records:
        return DamageModel.of(card, classifier, backbone, classifier)
    mapper = DenseMapper.from_record(*records[DenseMapper.part], classifier)
    if mapper.settings.outlines:  # Its last class is what it leaves unoutlined.
        *damages, last = card.classes
        last = replace(last, names=remainder_label(damages).names)
        card = replace(card, classes=(*damages, last))
    return DamageModel.of(card, mapper, backbone, classifier)
