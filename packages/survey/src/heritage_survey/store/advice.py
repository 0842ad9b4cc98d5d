"""The questions that advisers were asked about a survey's pictures, and their answers."""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from heritage_core.files import cache_key
from heritage_motif.adviser import Agreement, Answer, Question
from heritage_survey.store.store import SurveyStore

_NOTE = "advisers"


@dataclass(frozen=True)
class AdviceTable:
    """Reads and writes the advice in a survey's `store`."""

    store: SurveyStore

    def save_question(self, digest: str, model: str, method: str, question: Question) -> str:
        """Keep a `question` about the picture `digest`, and return its id, which is a hash."""
        packed = msgspec.json.encode(question)
        key = cache_key(digest, model, method, packed)[:24]
        self.store.db.insert(
            "advice", [(key, digest, model, method, packed, None)], "INSERT OR IGNORE"
        )
        return key

    def question(self, key: str) -> tuple[str, str, Question] | None:
        """Return the picture's digest, the model and the question that have the id `key`."""
        rows = self.store.db.run("SELECT digest, model, question FROM advice WHERE id = ?", key)
        for digest, model, packed in rows:
            return digest, model, msgspec.json.decode(packed, type=Question)
        return None

    def save_answer(self, key: str, answer: Answer) -> None:
        """Keep the `answer` to the question with the id `key`."""
        query = "UPDATE advice SET model = ?, answer = ? WHERE id = ?"
        self.store.db.run(query, answer.model, msgspec.json.encode(answer), key)

    def asked(self, model: str, method: str) -> dict[str, bool]:
        """Return whether each picture that a `model` was asked about by a `method` has an answer.

        The name "" stands for any model.
        """
        query = """SELECT digest, max(answer NOTNULL) FROM advice
                   WHERE ? IN (model, '') AND method = ? GROUP BY digest"""
        return dict(self.store.db.run(query, model, method))

    def models(self) -> list[str]:
        """Return the names of the advisers that have answered."""
        rows = self.store.db.run("SELECT DISTINCT model FROM advice WHERE answer NOTNULL")
        return [model for (model,) in rows]

    def answers(self, model: str) -> Iterator[tuple[str, Answer]]:
        """Yield each of a `model`'s answers, after its picture's digest."""
        query = "SELECT digest, answer FROM advice WHERE answer NOTNULL AND model = ?"
        for digest, packed in self.store.db.run(query, model):
            yield digest, msgspec.json.decode(packed, type=Answer)

    def agreements(self) -> dict[str, Agreement]:
        """Return how each adviser's answers are used, by its name. With none, no answer is used."""
        return msgspec.convert(self.store.note(_NOTE) or {}, dict[str, Agreement])

    def save_agreements(self, agreements: dict[str, Agreement]) -> None:
        """Replace the `agreements`."""
        self.store.save_note(_NOTE, msgspec.to_builtins(agreements))

    def merge(self, other: "AdviceTable") -> int:
        """Add the answers that only an `other` copy has, and return their number.

        An adviser that this copy has not asked is trusted as far as it was there.
        """
        db, answered = self.store.db, "FROM advice WHERE answer NOTNULL"
        known = {key for (key,) in db.run(f"SELECT id {answered}")}
        rows = [row for row in other.store.db.run(f"SELECT * {answered}") if row[0] not in known]
        asked = self.models()
        db.insert("advice", rows, "REPLACE")
        if new := {model: x for model, x in other.agreements().items() if model not in asked}:
            self.save_agreements(new | self.agreements())
        return len(rows)

    def is_in_use(self) -> bool:
        """Whether the survey uses any adviser's answers."""
        return any(agreement.is_trusted for agreement in self.agreements().values())

    def in_force(self, digest: str) -> tuple[Agreement, Answer] | None:
        """Return the latest answer about a picture from a trusted adviser, after its agreement."""
        if not (agreements := self.agreements()):
            return None
        query = (
            "SELECT model, answer FROM advice WHERE answer NOTNULL AND digest = ? ORDER BY rowid"
        )
        for model, packed in reversed(self.store.db.run(query, digest)):
            if model in agreements and agreements[model].is_trusted:
                return agreements[model], msgspec.json.decode(packed, type=Answer)
        return None
