"""The part of a dataset that a model may learn from, in groups that can be held out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from heritage_core import Dataset, DatasetError, Label, Sample, SettingsError, Term
from heritage_core.files import cache_key
from heritage_eval.data.balance import balance_report, class_balance, with_families
from heritage_eval.data.groups import Grouping, find_groups
from heritage_eval.data.stratify import assign_groups, count_labels, widened_test_share
from heritage_eval.reports.report import Report


@dataclass(frozen=True)
class TrainingSet:
    """A dataset that is ready to train on: every sample has a group, and no group is in two splits.

    Attributes:
        dataset: The samples, split into train, val and, for a comparison, test.
        fingerprint: A hash of the pictures, labels and groups outside the test split.
        unreadable: Why each unreadable photo was left out, by its name.
        notes: The assumptions that were made about the data.
    """

    dataset: Dataset
    fingerprint: str
    unreadable: dict[str, str]
    notes: tuple[str, ...]

    @property
    def has_validation(self) -> bool:
        """Whether any group could be held out."""
        return "val" in self.dataset.splits

    def without_test(self) -> "TrainingSet":
        """Return the set without its test split."""
        samples = tuple(sample for sample in self.dataset if sample.split != "test")
        return replace(self, dataset=replace(self.dataset, samples=samples))

    def described_by(
        self, labels: Sequence[Label], families: Sequence[Term]
    ) -> tuple[Dataset, Report]:
        """Return the dataset with the families of these `labels`, and a report of its balance.

        The report takes its translations from the `labels` and their `families`.
        """
        dataset = with_families(self.dataset, labels)
        balance = class_balance(dataset, [sample.group for sample in dataset])
        report = balance_report(balance, dataset.families)
        return dataset, replace(report, terms=(*families, *labels))

    def folds(self, count: int, seed: int = 0) -> list[dict[str, str]]:
        """Deal whole groups into `count` folds that are alike in their classes.

        Returns, for each fold, the split of each photo by its name: test if it is in that fold,
        and otherwise train. `seed` breaks ties.
        """
        groups = [sample.group for sample in self.dataset]
        counts = count_labels(self.dataset, groups)
        labelled = sum(map(bool, counts.values()))
        if not 2 <= count <= labelled:
            raise SettingsError(
                f"cross-validation takes from 2 folds to one for each group, not {count}; "
                f"the labelled photos form {labelled} groups"
            )
        shares = {str(fold): 1 / count for fold in range(count)}
        chosen = assign_groups(counts, Counter(groups), shares, seed)
        return [
            {s.name: "test" if chosen[s.group] == fold else "train" for s in self.dataset}
            for fold in shares
        ]


def prepare_training(
    dataset: Dataset,
    *,
    test_share: float | None = None,
    val_share: float = 0.2,
    seed: int = 0,
    group_by: str | None = None,
    use_capture: bool = True,
    show_progress: bool = False,
) -> TrainingSet:
    """Group the photos, drop copies that would leak, and make sure of a validation split.

    Args:
        dataset: The labelled photos, with or without splits.
        test_share: Without it, the test split is never opened. With it, the dataset's own test
            split is kept, or else that share of the groups becomes one. A share that gives fewer
            than ten groups is raised, up to a third.
        val_share: The share that is held out for validation, if the dataset has no such split.
        seed: The random seed for assigning groups to splits.
        group_by: As for `find_groups`.
        use_capture: As for `find_groups`.
        show_progress: Show a bar on standard error.
    """
    given = [s for s in dataset if test_share is not None or s.split != "test"]
    if all(sample.split == "test" for sample in given):
        raise DatasetError("every photo is in the test split, so there is none to train on")
    whole = find_groups(
        replace(dataset, samples=tuple(replace(s, split=s.split or "train") for s in given)),
        group_by=group_by,
        use_capture=use_capture,
        show_progress=show_progress,
    )
    strays = whole.stray_copies()
    grouping = whole.without(strays | whole.unreadable.keys())
    notes = []
    if strays:
        notes.append(f"Left out {len(strays)} copies of pictures in another group or split.")
    samples = [
        replace(sample, columns={**sample.columns, "group": group})
        for sample, group in zip(grouping.samples, grouping.groups, strict=True)
    ]
    if not any(sample.labels for sample in samples if sample.split != "test"):
        cause = next(iter(whole.unreadable.values()), "no photo has a box")
        raise DatasetError(f"there is nothing to train on ({cause})")

    if test_share is not None:
        samples = _with_test(samples, grouping, test_share, seed)
    if _leaking_groups(samples, "val"):
        notes.append("The dataset's train and val share groups, so they were dealt anew.")
        samples = [replace(s, split="train") if s.split == "val" else s for s in samples]
    if all(sample.split != "train" for sample in samples):
        samples = [replace(s, split="train") if s.split == "val" else s for s in samples]
    if all(sample.split != "val" for sample in samples):
        samples = _hold_out(samples, "val", val_share, seed)

    contents = [
        (digest, s.label, [(a.label, a.box, a.crowd) for a in s.annotations], s.split, s.group)
        for s, digest in zip(samples, grouping.digests, strict=True)
        if s.split != "test"
    ]
    result = replace(dataset, samples=tuple(samples))
    return TrainingSet(
        result, cache_key(contents, dataset.families), whole.unreadable, tuple(notes)
    )


def _leaking_groups(samples: Sequence[Sample], split: str) -> set[str]:
    """Return the groups that lie both in this split and in another."""
    inside = {sample.group for sample in samples if sample.split == split}
    return inside & {sample.group for sample in samples if sample.split != split}


def _with_test(samples: list[Sample], grouping: Grouping, share: float, seed: int) -> list[Sample]:
    """Check the dataset's test split for leaks or, if it has none, hold out a `share` as one."""
    if shared := _leaking_groups(samples, "test"):
        raise DatasetError(
            f"{len(shared)} groups, such as '{min(shared)}', lie both in test and outside it; "
            "make a new split with 'heritage-eval split --fresh', and give it with --split-file"
        )
    if all(sample.split != "test" for sample in samples):
        share = widened_test_share(share, len(set(grouping.groups)))
        samples = _hold_out(samples, "test", share, seed)
    if all(sample.split != "test" for sample in samples):
        raise DatasetError(
            f"nothing can be held out for a test: the {len(samples)} photos form "
            f"{len(set(grouping.groups))} groups; add photos of other buildings, or name finer "
            "groups with --group-by, or leave out time and place with --ignore-capture"
        )
    return samples


def _hold_out(samples: list[Sample], split: str, share: float, seed: int) -> list[Sample]:
    """Move about `share` of the whole set from train to `split`, by whole groups."""
    shared = _leaking_groups(samples, "train")
    pool = [s for s in samples if s.split == "train" and s.group not in shared]
    groups = [sample.group for sample in pool]
    part = min(share * len(samples) / max(len(pool), 1), 0.5)
    chosen = assign_groups(
        count_labels(pool, groups), Counter(groups), {"train": 1 - part, split: part}, seed
    )
    return [replace(s, split=chosen.get(s.group, s.split)) for s in samples]
