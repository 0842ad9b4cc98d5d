"""Teaching in the background while a person reviews.

It runs in a process of its own, because a thread would hold the interpreter that keys wait for.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from heritage_core import HeritageError, OutputError
from heritage_encoders import EncoderLoader
from heritage_survey.extras import has_extra
from heritage_survey.inventory.inventory import Inventory
from heritage_survey.review.stacks import StackQueue
from heritage_survey.store.database import SurveyError
from heritage_survey.store.store import SurveyStore
from heritage_survey.teaching.changes import Changes
from heritage_survey.teaching.teach import LEARNT_NOTE, TASKS, TOPICS, teach_survey, undo_teaching

FIRST_VERDICTS = 10
"""Fewer than this teach little, and would change the page for nothing."""
TAKE_BACK, RESTACK, SPREAD = "take back", "restack", "spread"

_PAUSE = 2.0
_PAUSE_AFTER_STROKE = 30.0
"""While a person paints, the processor is left to the map that they wait for."""


@dataclass(frozen=True)
class Round:
    """What one round of teaching changed, the stacks after it, and why it failed if it did.

    `saved` is the folder of the model that it wrote, if any.
    """

    changes: Changes | None = None
    stacks: StackQueue | None = None
    error: str = ""
    is_taken_back: bool = False
    is_locked_out: bool = False
    saved: str = ""


class BackgroundLearner:
    """Teaches a survey whenever its verdicts differ from those that it was last taught.

    It goes by the ledger, so it also learns what was said during a run, or in an earlier sitting.
    """

    def __init__(self, survey: Path, loader: EncoderLoader, is_on: bool) -> None:
        self._arguments, self.is_on = (survey.absolute(), loader), is_on
        self.result, self.rounds, self.is_busy = Round(), 0, False
        self._requests, self._stopping = SimpleQueue[str](), threading.Event()
        self._last_stroke = -_PAUSE_AFTER_STROKE
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def request(self, job: str) -> None:
        """Ask it to `TAKE_BACK` all teaching, `RESTACK` the survey, or `SPREAD` the strokes."""
        self._requests.put(job)

    def note_stroke(self) -> None:
        """Put off learning, because a person is painting."""
        self._last_stroke = time.monotonic()

    def close(self) -> None:
        """Finish what is under way or waiting."""
        self._stopping.set()
        self._thread.join()

    def _due_tasks(self, tried: dict[str, object]) -> set[str]:
        """The tasks with new verdicts to learn. `tried` keeps a failure from being repeated."""
        with SurveyStore(self._arguments[0]) as store:
            if not self.is_on or tried.get("length") == (length := store.ledger.length()):
                return set()
            now = {task: store.ledger.count(topics) for task, topics in TOPICS.items()}
            learnt, taught = (store.note(LEARNT_NOTE) or {}) | tried, store.taught_tasks()
            tried |= now | {"length": length}
            return {
                task
                for task, layers in TASKS.items()
                if now[task] != learnt.get(task) and (task == "motif" or has_extra(task))
                if task in taught or store.ledger.count(layers, FIRST_VERDICTS) == FIRST_VERDICTS
            }

    def _serve(self) -> None:
        process, seconds, tried, is_last = None, 0.0, dict[str, object](), False
        while not is_last:
            # More verdicts usually follow. A large survey also leaves the processor some rest.
            is_last, seconds = self._stopping.wait(max(_PAUSE, min(seconds, 30))), 0
            tasks = {self._requests.get() for _ in range(self._requests.qsize())}
            with suppress(SurveyError):  # The store was busy, so the next round will see to it.
                if is_last or tasks or time.monotonic() - self._last_stroke >= _PAUSE_AFTER_STROKE:
                    tasks |= self._due_tasks(tried)
            self.is_busy = bool(tasks - {RESTACK})
            if not (self.is_busy or (tasks and not is_last)):
                continue
            process, start = process or _start(), time.monotonic()
            assert process.stdin is not None
            assert process.stdout is not None
            try:
                pickle.dump((*self._arguments, tasks - {RESTACK}), process.stdin)
                process.stdin.flush()
                self.result = pickle.load(process.stdout)
            except (EOFError, OSError):
                process, self.result = (
                    None,
                    Round(error="its process has died, perhaps for want of memory"),
                )
            if TAKE_BACK in tasks or self.result.is_locked_out:
                tried.clear()
            if TAKE_BACK in tasks and self.result.is_locked_out:
                self.request(TAKE_BACK)
            self.rounds, self.is_busy, seconds = self.rounds + 1, False, time.monotonic() - start
        if process:
            process.communicate()


def _start() -> "subprocess.Popen[bytes]":
    code = f"from {__name__} import work; work()"
    # The caller's path, so that it runs the same code.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-P", "-c", code], env=environment, **pipes)


def work() -> None:
    """The process: a `Round` on standard output for each request on standard input."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches it too, and it must finish.
    if sys.platform != "win32":
        os.nice(5)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    with suppress(EOFError, BrokenPipeError):
        while True:
            pickle.dump(_teach(*pickle.load(sys.stdin.buffer)), answers)
            answers.flush()


def _has_damage_to_learn(survey: Path) -> bool:
    """Whether teaching damage could change anything. Confirming and dismissing teach nothing."""
    with Inventory(survey) as inventory:
        judged = inventory.verdicts(*TASKS["damage"])
        return inventory.is_taught("damage") or any(entry.teaches_damage for entry in judged)


def _teach(survey: Path, loader: EncoderLoader, tasks: set[str]) -> Round:
    try:
        changes, error, saved = None, "", ""
        if "damage" in tasks and not _has_damage_to_learn(survey):
            tasks = tasks - {"damage"}
        if TAKE_BACK in tasks:
            changes = undo_teaching(survey).changes
        elif tasks:
            is_saved = SPREAD in tasks
            chosen = tasks - {SPREAD} | {"damage"} if is_saved else tasks
            teaching = teach_survey(survey, tasks=chosen, save_models=is_saved, **loader.options)
            saved = "models/damage" if "damage" in teaching.models else ""
            changes, error = teaching.changes, "; ".join(teaching.failed.values())
        with Inventory(survey) as inventory:
            return Round(changes, StackQueue.of(inventory), error, TAKE_BACK in tasks, saved=saved)
    except OutputError as failure:
        return Round(error=str(failure), is_locked_out=True)
    except HeritageError as failure:
        return Round(error=str(failure))
    except Exception as failure:  # The page goes on, and must not blame the memory.
        traceback.print_exception(failure)
        return Round(error=f"{type(failure).__name__}; the terminal has the details")
