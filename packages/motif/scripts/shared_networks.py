"""Train what all dense models share: the projection, the proposal network and the student."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

import torch
from box_regression import BoxedPicture, fit_box_regressor
from torch import Tensor, nn
from torchvision.ops import box_area, nms

from heritage_core import Proposer, Sample
from heritage_core.runtime import progress
from heritage_encoders import EncoderLoader
from heritage_learn.networks import Pca, optimise
from heritage_motif import DenseMotifs, FeatureExtractor
from heritage_motif.dense.candidates import SIZE_LIMITS, ProposalNetwork
from heritage_motif.dense.detector import outputs_for
from heritage_motif.dense.features import QUICK_PATCHES
from heritage_motif.dense.layout import PATCH_WIDTH, TOKEN_WIDTH
from heritage_motif.dense.photo_features import PhotoFeatures
from heritage_motif.dense.projection import Projection
from heritage_motif.dense.student import Student
from heritage_motif.dense.vectors import normalised
from heritage_motif.training.close_ups import TrainingPicture, training_pictures
from heritage_motif.training.locating import Truth, autocast, fit_locator, locator_loss

REGRESSOR_STEPS, LOCATOR_STEPS = 4000, 5000
# The proposal network's locator learns this many of a photo's best proposals.
BEST_PROPOSALS = 80


def fit_projection(samples: Sequence[Sample], features: FeatureExtractor) -> Projection:
    """Fit the PCA on every fifth cell of some photos' maps, and round it to the saved precision."""
    cells = []
    for sample in progress(samples):
        maps = features.extract(sample.load())
        grids = [torch.tensor(grid).float() for grid in (maps.patches, maps.tokens)]
        windows = nn.functional.adaptive_avg_pool2d(grids[1].permute(2, 0, 1), 6).flatten(1).T
        cells.append([*(grid.flatten(0, 1)[::5] for grid in grids), windows])
    patches, tokens, windows = map(torch.cat, zip(*cells, strict=True))
    fitted = Projection(Pca.fit(patches, PATCH_WIDTH), Pca.fit(tokens, TOKEN_WIDTH))
    embeddings = torch.from_numpy(features.siglip.finish(windows.numpy()))
    fitted.mean_look = nn.functional.normalize(embeddings).mean(0)
    return fitted.half().float()


def fit_proposal_network(
    datasets: Sequence[Sequence[Sample]], features: FeatureExtractor, teacher: Proposer, work: Path
) -> ProposalNetwork:
    """Teach a network the true boxes of some `datasets`, and the boxes that a `teacher` gives."""
    photos, projection = [], Projection.shipped()
    for samples in datasets:
        proposals = {x.name: teacher.propose(x.load()) for x in progress(samples)}
        for shown in progress(training_pictures(samples, (), proposals)):
            if len(shown.proposals) > 3:
                maps = PhotoFeatures.extract(shown.photo, shown.proposals, features, projection)
                true = normalised([x.box for x in shown.boxes], shown.photo.frame).unique(dim=0)
                photos.append(BoxedPicture(maps.grid, maps.picture, true, maps.proposals))
    network, by_size = ProposalNetwork(), [(x.grid, _labelled_by_size(x)) for x in photos]
    network.regressor = fit_box_regressor(photos, REGRESSOR_STEPS, work / "regressor.pt", True)
    network.locator = fit_locator(by_size, LOCATOR_STEPS, 0, work / "proposals.pt", True)
    return network


def _labelled_by_size(photo: BoxedPicture) -> Truth:
    """Join a photo's true boxes and its best proposals, each labelled by its range of size."""
    best = photo.proposals.scores.argsort(descending=True)[:BEST_PROPOSALS]
    boxes = torch.cat([photo.true, photo.proposals.boxes[best]])
    boxes = boxes[box_area(boxes) > 2e-5]
    boxes = boxes[nms(boxes, -torch.arange(len(boxes)).float(), 0.8)]
    sizes = torch.bucketize(box_area(boxes).sqrt(), torch.tensor(SIZE_LIMITS))
    is_run, possible = torch.zeros(len(boxes)), torch.zeros(len(SIZE_LIMITS) + 1)
    return Truth(boxes, sizes, is_run.bool(), possible.bool())


def fit_student(
    pictures: Mapping[str, Iterable[TrainingPicture]], loader: EncoderLoader, work: Path
) -> Student:
    """Distil the default's grid into a student, on each shipped taxonomy's training `pictures`.

    It first learns the grid alone, on the first taxonomy's pictures. Then, on them all, it also
    learns to give a grid in which the starters' locators find the true boxes.
    """
    large, small = FeatureExtractor.load(loader), FeatureExtractor.load(loader, QUICK_PATCHES, 0)
    examples, counts, projection = [], [], Projection.shipped()
    for taxonomy, shown in pictures.items():
        [detector] = DenseMotifs.from_taxonomies(taxonomy, large).detectors
        outputs = outputs_for(detector.labels, detector.weights.labels)
        for picture in progress(shown):
            patches = torch.tensor(small.extract(picture.photo).patches)
            grid = projection(large.extract(picture.photo))[0][None].permute(0, 3, 1, 2)
            grid = nn.functional.interpolate(grid, patches.shape[:2], mode="bilinear")
            grid = grid[0].permute(1, 2, 0).half()
            truth = Truth.of(picture, detector.labels).renumbered(outputs)
            examples.append((patches, grid, detector.weights.locator, truth))
        counts.append(len(examples))

    def loss(count: int, dropout: float, box_weight: float, step: int) -> Tensor:
        torch.manual_seed(step)
        patches, grid, locator, truth = examples[int(torch.randint(count, ()))]
        kept = nn.functional.dropout(torch.ones(patches.shape[2]), dropout)
        with autocast():
            predicted = student(patches * kept).float()
        misfit = nn.functional.mse_loss(predicted, grid.float())
        return misfit + (box_weight and box_weight * locator_loss(locator, predicted, truth))

    torch.manual_seed(0)
    student = Student()
    for name, steps, rate, phase_loss in (
        ("grid", 3000, 1e-3, partial(loss, counts[0], 0.05, 0)),
        ("boxes", 2000, 4e-4, partial(loss, counts[-1], 0.15, 0.04)),
    ):
        optimise(
            student.parameters(),
            phase_loss,
            steps,
            rate=rate,
            weight_decay=0.1,
            clip=1,
            checkpoint=(work / f"student-{name}.pt", student, {}),
            show_progress=True,
        )
    return student.eval()
