"""A head's hyperparameters, the spaces in which they are sought, and the named presets."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

from heritage_core import SettingsError
from heritage_core.trust import Gate
from heritage_damage.zoo import TABLE_6, find_name

OPTIMIZERS = ("Adam", "RMSprop", "SGD")
LOSSES = ("cross_entropy", "kl_divergence")
MAX_TRIALS = 200


@dataclass(frozen=True, kw_only=True)
class HeadSettings:
    """A head's hyperparameters: the paper's eight, and then ours.

    Attributes:
        epochs: Passes over the training set.
        batch_size: By default about a twelfth of the set, so that an epoch has a dozen steps.
        learning_rate: The initial learning rate.
        dropout: The share of each layer's inputs that is dropped.
        weight_decay: Decoupled, as Keras applies it.
        optimizer: Adam, RMSprop or SGD.
        loss: cross_entropy or kl_divergence.
        shuffle: Reorder the examples for each epoch.
        standardise: Give each feature a mean of 0 and a deviation of 1.
        anneal: Start from small weights and let the rate decay to zero, in place of early stopping.
        smoothing: Label smoothing.
        hidden: The width of a hidden layer, or 0 for none.
    """

    epochs: int = 25
    batch_size: int | None = None
    learning_rate: float = 1e-3
    dropout: float = 0.3
    weight_decay: float = 1e-2
    optimizer: str = "Adam"
    loss: str = "cross_entropy"
    shuffle: bool = True

    standardise: bool = False
    anneal: bool = False
    smoothing: float = 0
    hidden: int = 0

    def __post_init__(self) -> None:
        if self.optimizer not in OPTIMIZERS or self.loss not in LOSSES:
            raise SettingsError(f"a head's optimizer is one of {OPTIMIZERS}, its loss of {LOSSES}")
        if self.epochs < 1 or (self.batch_size is not None and self.batch_size < 1):
            raise SettingsError("a head needs at least one epoch, and one picture in a batch")
        if not (0 <= self.dropout < 1 and 0 <= self.smoothing < 1 and self.learning_rate > 0):
            raise SettingsError("dropout and smoothing lie in [0, 1); the rate must be positive")

    @classmethod
    def published(cls, backbone: str) -> Self:
        """Return the settings that the paper's Table 6 gives for one of its ten backbones."""
        if not (row := TABLE_6.get(find_name(backbone))):
            raise SettingsError(f"the paper has settings only for {', '.join(TABLE_6)}")
        return cls(**{x.name: value for x, value in zip(fields(cls), row, strict=False)})  # type: ignore[arg-type]


@dataclass(frozen=True, kw_only=True)
class Space:
    """A hyperparameter search space, keyed by the names of the fields of `HeadSettings`.

    Attributes:
        whole: Ranges of whole numbers.
        linear: Ranges that are sampled evenly.
        logarithmic: Ranges that are sampled on a logarithmic scale.
        choices: Lists of values.
        fixed: Values that are not searched.
        objective: The measure on validation that ranks the trials.
    """

    whole: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    linear: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    logarithmic: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    choices: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    fixed: Mapping[str, Any] = field(default_factory=dict)
    objective: Literal["accuracy", "loss"] = "loss"


PAPER_SPACE = Space(
    whole={"epochs": (10, 35), "batch_size": (16, 64)},
    linear={"dropout": (0.1, 0.5)},
    logarithmic={"learning_rate": (1e-5, 5e-4), "weight_decay": (1e-6, 1e-3)},
    choices={"optimizer": OPTIMIZERS, "loss": LOSSES, "shuffle": (True, False)},
    objective="accuracy",
)
DEFAULT_SPACE = Space(
    whole={"epochs": (10, 35)},
    linear={"dropout": (0, 0.7), "smoothing": (0, 0.1)},
    logarithmic={"learning_rate": (2e-4, 1e-2), "weight_decay": (1e-2, 10)},
    choices={"hidden": (0, 256)},
    fixed={"standardise": True, "anneal": True},
)


@dataclass(frozen=True, kw_only=True)
class TrainingSettings:
    """How a damage model is trained.

    Attributes:
        backbone: Names or Hub repositories, joined by "+", or the path of a `.keras` file.
        native: Run the backbone from Keras Applications.
        space: The search space of the head's hyperparameters.
        trials: The number of trials in the Bayesian search. By default one for every eight
            validation pictures, from 4 to 30, since a few pictures cannot rank many trials.
        head: Settings to use as they are, with no search.
        refit: Calibrate on folds of train and val together, and train the last head on both.
        shares: The shares of groups held out for val and for test, if the dataset has no splits.
        collages: The most collages that the dense head trains on. With 0, a map gives each
            square of a photo the classifier's label.
        target_error: The share of accepted labels that may be wrong on the average building.
        seed: The random seed for splits and for training.
    """

    backbone: str = "dinov2-small+siglip-base"
    native: bool = False
    space: Space = DEFAULT_SPACE
    trials: int | None = None
    head: HeadSettings | None = None
    refit: bool = True
    shares: tuple[float, float] = (0.15, 0.15)
    collages: int = 160
    target_error: float = 0.05
    seed: int = 0

    def __post_init__(self) -> None:
        Gate.check_target(self.target_error)
        if self.trials is not None and not 1 <= self.trials <= MAX_TRIALS:
            raise SettingsError(f"a search has 1 to {MAX_TRIALS} trials, not {self.trials}")
        if self.collages < 0:
            raise SettingsError(f"collages is 0 or more, not {self.collages}")
        if not 0 <= self.seed < 2**31:
            raise SettingsError(f"the seed is a whole number from 0 to {2**31 - 1}")


DEFAULT = TrainingSettings()
PAPER = TrainingSettings(
    backbone="efficientnet-b3", space=PAPER_SPACE, trials=30, refit=False, shares=(0.2, 0.1)
)
PRESETS = {"default": DEFAULT, "paper": PAPER}
