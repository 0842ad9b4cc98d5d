from collections import Counter
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heritage_core import DatasetError, Sample, SettingsError, load_dataset
from heritage_eval import LeakError, split_dataset
from heritage_eval.cli import main
from heritage_eval.data import assign_groups
from heritage_eval.data.splits import small_test_warnings
from heritage_eval.data.stratify import widened_test_share

SHARES = {"train": 0.7, "val": 0.15, "test": 0.15}


@given(st.lists(st.text("abcdef", max_size=6), min_size=1, max_size=30), st.integers(0, 9))
def test_every_group_is_dealt_and_every_class_is_trained(contents, seed):
    groups = {str(n): Counter(labels) for n, labels in enumerate(contents)}
    sizes = dict.fromkeys(groups, 1)
    chosen = assign_groups(groups, sizes, SHARES, seed)
    assert chosen.keys() == groups.keys()
    assert {x for g in groups if chosen[g] == "train" for x in groups[g]} == set("".join(contents))
    assert chosen == assign_groups(dict(reversed(groups.items())), sizes, SHARES, seed)


def test_each_class_is_shared_out_in_proportion():
    labels = "a" * 400 + "b" * 100 + "c" * 20
    groups = {str(n): Counter(label) for n, label in enumerate(labels)}
    chosen = assign_groups(groups, dict.fromkeys(groups, 1), SHARES, 0)
    counts = Counter((labels[int(name)], split) for name, split in chosen.items())
    for (label, split), count in counts.items():
        assert count == pytest.approx(labels.count(label) * SHARES[split], abs=1)


@pytest.fixture
def houses(picture, save):
    names = [f"house{n // 2}/{'ab'[n % 2]}/{n}.png" for n in range(20)]
    for seed, name in enumerate([*names, "house3/single/x.png"]):
        root = save(name, picture(seed))
    return root


def test_buildings_stay_whole_and_a_lone_class_is_kept(houses):
    split = split_dataset(load_dataset(houses, levels="building/class"))
    assert len({(sample.columns["building"], sample.split) for sample in split.dataset}) == 10
    assert split.dataset.splits == ("train", "val", "test")
    assert (split.untested, split.balance["single"].train) == (["single"], 1)


def test_the_split_file_opens_and_is_not_replaced_unasked(houses, tmp_path, capsys):
    file = tmp_path / "split.csv"
    command = ["split", str(houses), "--levels", "building/class", "-o", str(file)]
    assert main([*command, "--report", str(tmp_path / "report")]) == 0
    assert "cannot be tested: single" in capsys.readouterr().out
    as_table = load_dataset(file, photos=houses)
    applied = load_dataset(houses, levels="building/class", split_file=file)
    assert [(s.name, s.label, s.split) for s in as_table] == [
        (s.name, s.label, s.split) for s in applied
    ]
    assert split_dataset(as_table).is_own
    assert main(command) == 2


def test_an_own_split_is_kept_but_checked(picture, save):
    for seed, name in enumerate(["train/a/h1/1.png", "train/a/h2/2.png", "test/a/h1/3.png"]):
        root = save(name, picture(seed))
    kept = split_dataset(load_dataset(root, levels="class")).dataset
    assert [sample.split for sample in kept] == ["test", "train", "train"]
    grouped = load_dataset(root, levels="class/building")
    with pytest.raises(LeakError, match="h1 is in train and test"):
        split_dataset(grouped)
    assert len(split_dataset(grouped, allow_leaks=True).leaks) == 1
    with pytest.raises(SettingsError, match="--fresh"):
        split_dataset(kept, shares=(80, 10, 10))


def test_one_group_cannot_be_split(picture, save):
    save("a/1.png", picture(1))
    with pytest.raises(DatasetError, match="nothing can be held out"):
        split_dataset(load_dataset(save("b/1.png", picture(1))))


@pytest.mark.parametrize("seed", range(5))
def test_thirty_uneven_dwellings_give_a_test_of_ten(seed):
    random = Random(seed)
    sizes = {str(n): round(random.lognormvariate(4, 1)) + 1 for n in range(30)}
    groups = {name: Counter(random.choices("abcdef", k=size)) for name, size in sizes.items()}
    test = widened_test_share(0.15, len(groups))
    chosen = assign_groups(groups, sizes, {"train": 0.85 - test, "val": 0.15, "test": test}, seed)
    tested = [name for name, split in chosen.items() if split == "test"]
    assert len(tested) >= 10
    assert sum(map(sizes.get, tested)) / sum(sizes.values()) == pytest.approx(1 / 3, abs=0.08)


def test_a_small_test_set_is_warned_of(houses):
    [warning] = split_dataset(load_dataset(houses, levels="building/class")).warnings
    assert "6 samples in 3 groups" in warning
    enough = [Sample(name=str(n), label="a", columns={"group": str(n % 10)}) for n in range(100)]
    assert (len(small_test_warnings(enough)), len(small_test_warnings(enough[1:]))) == (0, 1)
