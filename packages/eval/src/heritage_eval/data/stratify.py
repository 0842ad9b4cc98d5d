"""Stratified assignment of whole groups to splits."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from heritage_core import Sample

TEST_GROUPS = 10
"""With fewer groups in test, intervals are so wide that scores say little."""

_SIZE = ""


def count_labels(samples: Iterable[Sample], groups: Iterable[str]) -> dict[str, Counter[str]]:
    """Count each class in each group, given the `samples` and each one's group in `groups`."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for sample, group in zip(samples, groups, strict=True):
        counts[group].update(sample.labels)
    return counts


def widened_test_share(share: float, groups: int) -> float:
    """Raise a test `share` of so many `groups` to give ten of them, but not beyond a third."""
    return max(share, min(TEST_GROUPS / max(groups, 1), 1 / 3))


def assign_groups(
    groups: Mapping[str, Counter[str]],
    sizes: Mapping[str, int],
    shares: Mapping[str, float],
    seed: int,
) -> dict[str, str]:
    """Choose a split for each of `groups`, from its count of each class and its size in `sizes`.

    Each class first gets a group in train, then in test and then in val, while it has groups
    left. The splits come near their `shares` of each class, and test gets its share of the groups
    too, up to ten, so that a few large ones do not fill it. `seed` breaks ties.
    """
    order = sorted(groups)
    random.Random(seed).shuffle(order)
    # The number of photos is balanced like one more class.
    counts = {name: groups[name] + Counter({_SIZE: sizes[name]}) for name in order}
    totals: Counter[str] = Counter()
    groups_with = defaultdict(list)
    for name in order:
        totals.update(counts[name])
        for label in counts[name]:
            groups_with[label].append(name)
    split_counts = {split: Counter[str]() for split, share in shares.items() if share > 0}
    chosen: dict[str, str] = {}
    dealt: Counter[str] = Counter()

    def assign(name: str, split: str) -> None:
        chosen[name] = split
        dealt[split] += 1
        split_counts[split].update(counts[name])

    def cost(name: str, split: str) -> float:
        """Return how much adding the group raises the split's chi-squared from its targets."""
        rise = 0.0
        for label, count in counts[name].items():
            target = shares[split] * totals[label]
            rise += count * (2 * (split_counts[split][label] - target) + count) / target
        return rise

    test_groups = min(round(shares.get("test", 0) * len(order)), TEST_GROUPS)

    def size_or_room(name: str, split: str) -> float:
        """Rank a group for a held-out split: all that fit its room tie, and larger ones follow."""
        room = shares[split] * totals[_SIZE] - split_counts[split][_SIZE]
        wanted = test_groups - dealt["test"] if split == "test" else 1
        return max(sizes[name], room / max(wanted, 1))

    for split in (split for split in ("train", "test", "val") if split in split_counts):
        for label in sorted(groups_with, key=lambda label: (len(groups_with[label]), label)):
            free = [name for name in groups_with[label] if name not in chosen]
            if split_counts[split][label] or not free:
                continue
            if split == "train":
                assign(max(free, key=lambda name: counts[name][label]), split)
            else:
                assign(min(free, key=lambda name: size_or_room(name, split)), split)
        if split == "test":
            for _ in range(test_groups - dealt["test"]):
                if free := [name for name in order if name not in chosen]:
                    best = min(free, key=lambda x: (size_or_room(x, "test"), cost(x, "test")))
                    assign(best, "test")

    for name in sorted(order, key=lambda name: -sizes[name]):
        if name not in chosen:
            assign(name, min(split_counts, key=lambda split: cost(name, split)))
    return chosen
