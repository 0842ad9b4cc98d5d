"""Train the crack starter that heritage-damage ships.

DATA holds `ornament`, `dwellings`, `facades` and `motifs`. Only their openly licensed training
photos are read. Every crack that the network sees is drawn by program. The script needs OpenCV,
and downloads ResNet-18's ImageNet weights.
"""

import argparse
import csv
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import timm
import torch
from numpy.typing import NDArray
from pictures import draw_picture
from randomness import Random
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from heritage_core import Pixels, find_photos, load_photo
from heritage_damage.starters.network import CrackNetwork

CROP = 160
DRAWN, PHOTOGRAPHED, FRESH = 12, 4, 3
"""A batch's drawn pictures and crops of photos, and the pictures newly drawn for each batch."""
POOL = 4000
CREDIT = "The crack starter of heritage-damage, CC BY-SA 4.0. Its README credits the photos."


def credited_photos(data: Path) -> dict[Path, dict[str, str]]:
    """Return the openly licensed training photos of East Asia, each with its row of credits."""
    photos = {}
    for name in ("ornament", "dwellings", "motifs"):
        with (data / name / "credits.csv").open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                is_training = name == "motifs" or row["file"].startswith("train/")
                if is_training and row["licence"] != "unconfirmed":
                    photos[data / name / row["file"]] = row
    return photos


def load_photos(data: Path) -> list[Pixels]:
    """Load every photo that the starter may learn from."""
    paths = [*credited_photos(data), *find_photos(data / "facades/train")]
    return [load_photo(path).pixels for path in paths]


class HardNegatives:
    """Samples crops of `photos`, which are taken to be free of cracks.

    A place is sampled more often while the network sees a crack there.
    """

    def __init__(self, photos: Sequence[Pixels]) -> None:
        self.places = [
            (photo, np.array([y, x]))
            for photo in photos
            for y in range(CROP // 2, photo.shape[0], CROP)
            for x in range(CROP // 2, photo.shape[1], CROP)
        ]
        self.priorities = np.full(len(self.places), 0.1)
        self.sampled = np.zeros(0, int)

    @torch.no_grad()
    def mine(self, network: CrackNetwork) -> None:
        """Run a `network` on every place, to set all the priorities."""
        network.eval()
        for start in range(0, len(self.places), 8):
            self.sampled = np.arange(len(self.places))[start : start + 8]
            crops = [_cut(photo, centre, CROP) for photo, centre in self._sampled_places()]
            self.update(logits_of(network, torch.tensor(np.stack(crops)).permute(0, 3, 1, 2) / 255))

    def sample(self, random: Random) -> Iterator[Pixels]:
        """Give a batch's crops, at several scales."""
        chances = self.priorities / self.priorities.sum()
        self.sampled = random.choice(len(chances), PHOTOGRAPHED, p=chances)
        for photo, centre in self._sampled_places():
            side = int(CROP / random.log_uniform(0.75, 1.7))
            yield _cut(photo, centre + random.integers(-24, 25, 2), side)

    def update(self, logits: Tensor) -> None:
        """Set the last crops' priorities from the network's `logits` on them."""
        highest = logits.detach().flatten(1).topk(20).values.sigmoid().mean(1).numpy()
        self.priorities[self.sampled] = 0.015 + highest

    def _sampled_places(self) -> list[tuple[Pixels, NDArray[np.integer]]]:
        """The photo and the centre of each of the last crops."""
        return [self.places[index] for index in self.sampled]


def _cut(photo: Pixels, centre: NDArray[np.integer], side: int) -> Pixels:
    """Cut a square of `side` px about a `centre` of row and column, and resize it to CROP."""
    side = min(side, *photo.shape[:2])
    y, x = (centre - side // 2).clip(0, np.array(photo.shape[:2]) - side)
    crop = photo[y : y + side, x : x + side]
    return cv2.resize(crop, (CROP, CROP), interpolation=cv2.INTER_CUBIC)


def logits_of(network: CrackNetwork, pixels: Tensor) -> Tensor:
    """Run a `network` on a batch of `pixels` in bf16, and return its logits in fp32."""
    with torch.autocast("cpu", torch.bfloat16):
        return network(pixels.contiguous(memory_format=torch.channels_last))[0].float()


def augment(random: Random, pixels: Pixels, mask: NDArray[np.bool_]) -> Tensor:
    """Crop, flip and recolour a picture. Return 4 × CROP × CROP: its colours, then its `mask`."""
    y, x = random.integers(len(pixels) - CROP + 1, size=2)
    both = np.dstack([pixels, mask])[y : y + CROP, x : x + CROP].astype(np.float32)
    if random.chance(0.5):
        both = both[:, ::-1]
    if random.chance(0.15):
        both = np.rot90(both, random.integers(1, 4))
    colours = both[..., :3] / 255
    grey = colours[..., 1:2]
    colours = (grey + (colours - grey) * random.uniform(0.5, 1.4)).clip(0, 1)
    gain = np.exp(random.normal(0, 0.12) + random.normal(0, 0.03, 3)).astype(np.float32)
    both[..., :3] = (colours ** random.log_uniform(0.75, 1.35) * gain).clip(0, 1)
    return torch.from_numpy(both.copy()).permute(2, 0, 1)


def pretrained_network() -> CrackNetwork:
    """Make a network whose first four stages hold ResNet-18's ImageNet weights."""
    network, resnet = CrackNetwork(), timm.create_model("resnet18.a1_in1k", pretrained=True)
    sources = [resnet.conv1, resnet.bn1, resnet.layer1[0], resnet.layer2[0], resnet.layer3[0]]
    tensors = [tensor for source in sources for tensor in source.state_dict().values()]
    for target, tensor in zip(network.encoder[:4].state_dict().values(), tensors, strict=True):
        target.copy_(tensor)
    torch.nn.init.constant_(network.out.bias, -4)
    return network


def loss_of(logits: Tensor, masks: Tensor) -> Tensor:
    """Add cross-entropy to each picture's Dice loss, in which a hairline counts like a gap."""
    # Where a crack's edge lies is uncertain by a pixel.
    weights = 1 - 0.7 * (functional.max_pool2d(masks, 3, 1, 1) - masks)
    entropy = functional.binary_cross_entropy_with_logits(logits, masks, weights)
    probabilities = logits.sigmoid() * weights
    overlap, total = (x.sum((1, 2, 3)) for x in (probabilities * masks, probabilities + masks))
    return 4 * entropy + (1 - (2 * overlap + 60) / (total + 60)).mean()


def train(
    network: CrackNetwork, photos: Sequence[Pixels], steps: int, seed: int, *, fine_tune: bool
) -> None:
    """Train a `network` for so many `steps`, on one cycle of the learning rate.

    To `fine_tune`, it first mines all the `photos` for false cracks, and freezes the stem.
    """
    random, negatives, rate = Random(seed), HardNegatives(photos), 1e-3 if fine_tune else 2e-3
    pool = deque((draw_picture(random, photos) for _ in range(200)), POOL)
    network.to(memory_format=torch.channels_last)
    if fine_tune:
        negatives.mine(network)
    network.train().encoder[0].train(not fine_tune).requires_grad_(not fine_tune)
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, rate, steps, pct_start=0.05, anneal_strategy="linear", cycle_momentum=False
    )
    losses, no_crack = deque[float](maxlen=200), np.zeros((CROP, CROP), bool)
    for step in range(1, steps + 1):
        pool.extend(draw_picture(random, photos) for _ in range(FRESH))
        examples = [pool[index] for index in random.integers(len(pool), size=DRAWN)]
        examples += [(crop, no_crack) for crop in negatives.sample(random)]
        batch = torch.stack([augment(random, *example) for example in examples])
        logits = logits_of(network, batch[:, :3])
        negatives.update(logits[DRAWN:])
        loss = loss_of(logits, batch[:, 3:])
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2)
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
        if step % 200 == 0:
            print(f"Step {step} of {steps}: loss {np.mean(losses):.3f}", flush=True)


def save(network: CrackNetwork, path: Path) -> None:
    """Write a `network`'s weights in half precision."""
    weights = {name: x.contiguous() for name, x in network.half().state_dict().items()}
    save_file(weights, path, {"credit": CREDIT})


def write_credits(data: Path, path: Path) -> None:
    """List the title, author, licence and source of each East Asian photo."""
    with path.open("w", encoding="utf-8", newline="") as file:
        columns = "title", "author", "licence", "source"
        writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(credited_photos(data).values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path, help="the folder for the weights and the credits")
    parser.add_argument("--steps", type=int, default=1800, help="in each of the two stages")
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    network, photos = pretrained_network(), load_photos(arguments.data)
    train(network, photos, arguments.steps, seed=0, fine_tune=False)
    train(network, photos, arguments.steps, seed=1, fine_tune=True)
    save(network, arguments.output / "cracks.safetensors")
    write_credits(arguments.data, arguments.output / "credits.csv")


if __name__ == "__main__":
    main()
