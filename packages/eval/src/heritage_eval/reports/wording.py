"""Putting a report in the reader's language.

Reports are built in English, and a model's card stores its summary in English. A file in
`languages/` therefore maps each English heading or sentence to its translation. A key may have
slots, which the translation refers to by position:

    {}       any text, which is kept as it is
    {n}      a number
    {name}   a class or a family, and {names} a list of them
    {ours}   another key
"""

import json
import re
from collections.abc import Callable, Iterable
from functools import cache
from importlib.resources import files
from typing import Literal, TypeAlias, get_args

from heritage_core import SettingsError, Term
from heritage_core.files import column_key

Language: TypeAlias = Literal["en", "zh"]

_SLOT = re.compile(r"\{(\w*)\}")
# Another key never spans a colon: the two sides of that are translated apart.
_SLOT_PATTERNS = {"n": r"(-?[\d.,]+%?)", "ours": "((?:(?!: ).)+?)"}
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")


class Wording:
    """Translates our own phrases, and names classes. All other text stays as it is.

    Args:
        language: "en" or "zh". None is English, with classes as the dataset spells them.
        terms: Classes and families that have names in several languages.
    """

    def __init__(self, language: str | None = None, terms: Iterable[Term] = ()) -> None:
        if language not in (None, *get_args(Language)):
            raise SettingsError(f"reports are written in en or zh, not '{language}'")
        self.language = language
        self._names: dict[str, str] = {}
        self._by_spelling: dict[str, str] = {}
        for term in terms if language else ():
            names = (x for code, x in term.names.items() if code.lower()[:2] == language)
            if name := next(names, None):
                self._names[term.id] = name
                spellings = map(column_key, (term.id, *term.names.values()))
                self._by_spelling |= dict.fromkeys(spellings, name)

    def name(self, label: str) -> str:
        """Name the class or family `label`. One in brackets, such as "(rejected)", may be ours."""
        if label.startswith("(") and label in _chinese():
            return self.phrase(label)
        return self._names.get(label) or self._by_spelling.get(column_key(label), label)

    def phrase(self, text: str) -> str:
        """Translate a heading, or one or more sentences. An unknown one stays in English."""
        if self.language is None:
            return text
        if len(sentences := _SENTENCE_END.split(text)) > 1:
            return " ".join(map(self.phrase, sentences)).replace("。 ", "。")
        if translated := self._look_up(text):
            return translated
        if self.language == "zh":
            if all(items := [_chinese().get(item, "") for item in text.split(", ")]):
                return "、".join(items)
            before, colon, after = text.partition(": ")
            if colon and (parts := [self.phrase(before), self.phrase(after)]) != [before, after]:
                return "：".join(parts)
        return text

    def _look_up(self, text: str) -> str | None:
        """Translate a `text` that one key matches as a whole, and fill in its slots."""
        is_chinese = self.language == "zh"
        if text in _chinese():
            return _chinese()[text] if is_chinese else text
        comma = "、" if is_chinese else ", "
        fillers: dict[str, Callable[[str], str]] = {
            "name": self.name,
            "names": lambda names: comma.join(map(self.name, names.split(", "))),
            "ours": self.phrase,
        }
        for key, pattern in _patterns().items():
            if match := pattern.fullmatch(text):
                slots = zip(_SLOT.findall(key), match.groups(), strict=True)
                template = _chinese()[key] if is_chinese else _SLOT.sub("{}", key)
                return template.format(*(fillers.get(kind, str)(value) for kind, value in slots))
        return None


@cache
def _chinese() -> dict[str, str]:
    """Read the Chinese translations, by their English keys."""
    return dict(json.loads((files("heritage_eval") / "languages/zh.json").read_bytes()))


@cache
def _patterns() -> dict[str, re.Pattern[str]]:
    """Compile each key that has slots. Longer keys come first, since they are more specific."""
    patterns = {}
    for key in sorted(filter(_SLOT.search, _chinese()), key=len, reverse=True):
        pieces = _SLOT.split(key)  # Literal text and the kinds of slots, by turns.
        pieces[::2] = map(re.escape, pieces[::2])
        pieces[1::2] = (_SLOT_PATTERNS.get(kind, "(.+?)") for kind in pieces[1::2])
        patterns[key] = re.compile("".join(pieces))
    return patterns
