"""The models and options that a survey remembers, so that a bare run goes on as before."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from heritage_core import StoredRegions
from heritage_encoders import EncoderLoader
from heritage_encoders.runtime import Compute
from heritage_survey.inventory.places import recall_places, remember_place
from heritage_survey.run.pipeline import Pipeline
from heritage_survey.store.database import STORE_NAME, SurveyError
from heritage_survey.store.store import SurveyStore

_STARTER = {"taxonomies", "starters", "encoder_weights"}
_SAM = {"tile", "sam_weights"}
# A choice on one side of a pair replaces what was remembered on the other.
_ALTERNATIVES = (
    ({"motif_model"}, _STARTER),
    ({"regions"}, _SAM),
    ({"ornament"}, {"motif_model", "regions", "taxonomies", "starters", *_SAM}),
)
_PATH = "path:"


def remembered(survey: Path, name: str) -> Any:
    """Return the note of this `name`, such as "options", if there is a `survey` and it has one."""
    if not (survey / STORE_NAME).is_file():
        return None
    with SurveyStore(survey) as store:
        return store.note(name)


def resume_recipe(survey: Path, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the recipe that a `survey` remembers, with the `given` choices in place of its own.

    A recipe has keywords of `Pipeline.from_preset`, and perhaps the path of a file of `regions`.
    """
    replaced = set(given)
    for first, second in _ALTERNATIVES:
        replaced |= second if first & given.keys() else first if second & given.keys() else set()
    recipe = remembered(survey, "recipe") or {}
    kept = {key: _located(survey, key, x) for key, x in recipe.items() if key not in replaced}
    return kept | dict(given)


def remembered_option(survey: Path, keyword: str) -> Any:
    """Return one value of the recipe that a `survey` remembers, or None if it was not given."""
    return _located(survey, keyword, (remembered(survey, "recipe") or {}).get(keyword))


def _located(survey: Path, role: str, value: Any) -> Any:
    """Return a stored `value` of a `survey`'s recipe, with each of its files found again."""
    if isinstance(value, list):
        return [_located(survey, f"{role} {n}", x) for n, x in enumerate(value)]
    if isinstance(value, dict):
        return {key: _located(survey, f"{role} {key}", x) for key, x in value.items()}
    if not str(value).startswith(_PATH):
        return value
    for path in recall_places(survey, role, value.removeprefix(_PATH)):
        if path.exists():
            return path
    raise SurveyError(
        f"{survey} was made with {_option(role.split()[0])}, whose file is not where it was; "
        "give that option again, or add --forget-options"
    )


def portable_recipe(survey: Path, recipe: Mapping[str, Any], in_state: bool) -> dict[str, Any]:
    """Return a `recipe` as a `survey` may store it: with no absolute path, and no device."""

    def portable(role: str, value: Any) -> Any:
        if isinstance(value, list):
            return [portable(f"{role} {n}", x) for n, x in enumerate(value)]
        if isinstance(value, dict):
            return {key: portable(f"{role} {key}", x) for key, x in value.items()}
        if isinstance(value, os.PathLike):
            return _PATH + remember_place(survey, role, Path(value), in_state)
        return value

    return {key: portable(key, x) for key, x in recipe.items() if key not in ("device", "cache")}


def with_precision(recipe: Mapping[str, Any]) -> dict[str, Any]:
    """Return a `recipe` with its precision here, which 'auto' may not give elsewhere."""
    chosen = Compute.choose(recipe.get("device", "auto"), recipe.get("precision", "auto")).precision
    return {**recipe, "precision": chosen} if chosen in ("fp32", "bf16") else dict(recipe)


def pipeline_factory(photos: Path, recipe: Mapping[str, Any]) -> Callable[[], Pipeline]:
    """Return a function that builds the pipeline of a `recipe`, for the folder `photos`."""
    keywords = dict(recipe)
    if regions := keywords.pop("regions", None):
        keywords["proposer"] = StoredRegions(regions, photos)
    return partial(Pipeline.from_preset, **keywords)


def loader_of(recipe: Mapping[str, Any]) -> EncoderLoader:
    """Return a loader of encoders with the weights and the device of a `recipe`."""
    compute = {key: recipe[key] for key in ("device", "precision") if key in recipe}
    return EncoderLoader(weights=recipe.get("encoder_weights"), **compute)


def describe_changes(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """Say in words how two stored recipes differ."""

    def said(recipe: Mapping[str, Any], key: str) -> str:
        value = recipe.get(key, "default" if key == "preset" else "not given")
        text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
        return "given" if isinstance(value, bool | dict) else text.replace(_PATH, "") or "a file"

    return [
        f"{_option(key)} was {said(before, key)} and is now {said(now, key)}"
        for key in sorted(before.keys() | now.keys())
        if said(before, key) != said(now, key)
    ]


def _option(keyword: str) -> str:
    """The command-line option that sets a keyword of a recipe."""
    names = {"taxonomies": "taxonomy", "starters": "no_starter", "ornament": "no_ornament"}
    return "--" + names.get(keyword, keyword).replace("_", "-")
