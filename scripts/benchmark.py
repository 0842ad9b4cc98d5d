"""Time every command and its Python call, with start-up and an empty cache, and print a table.

python scripts/benchmark.py "$HERITAGE_DATA" [--only survey quick] [--beside OTHER_CHECKOUT]

All the jobs take about a quarter of an hour on two cores.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageOps

from heritage_core import find_photos

ROOT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Job:
    """A `command` on so many pictures of `data`, and a Python expression for its `call`.

    A job without a call is not run on one picture. One with `after` reads that job's output.
    With `megapixels`, the pictures are enlarged to that size.
    """

    command: str
    data: str = ""
    count: int = 0
    call: str | None = None
    after: str | None = None
    megapixels: float = 0


PHOTOS, PATCHES, ELEMENTS = "ornament/test", "damage/test", "elements/train"
RUN, PROPOSE = "survey run {data} -o {out}", "candidates propose {data} -o {out}.json"
JOBS = {
    "survey": Job(RUN, PHOTOS, 7, "Pipeline.from_preset(**on).find"),
    "quick": Job(f"{RUN} --preset quick", PHOTOS, 7, "Pipeline.from_preset('quick', **on).find"),
    "large": Job(RUN, PHOTOS, 3, "Pipeline.from_preset(**on).find", megapixels=12),
    "cracks": Job(
        f"{RUN} --damage-model cracks",
        PHOTOS,
        7,
        "Pipeline.from_preset(damage_model='cracks', **on).find",
    ),
    "export": Job(
        "survey export {before} --format coco --include suggested -o {out}.json", after="quick"
    ),
    "search": Job("survey search {before} 'a stone lion'", after="quick"),
    "propose": Job(PROPOSE, PHOTOS, 5, "SamProposer(**on).propose"),
    "paper": Job(f"{PROPOSE} --preset paper", PHOTOS, 5, "SamProposer('paper', **on).propose"),
    "recognize": Job(
        "motif recognize {data} -o {out}.json",
        PHOTOS,
        5,
        "Pipeline.from_preset(**on).recognizer.recognize",
    ),
    "motif classify": Job(
        "motif classify {data} -o {out}.csv",
        ELEMENTS,
        50,
        "Pipeline.from_preset(**on).recognizer.classify",
    ),
    "motif train": Job("motif train {data} -o {out}", ELEMENTS, 50),
    "damage train": Job("damage train {data} -o {out}", PATCHES, 100),
    "damage classify": Job(
        "damage classify {data} --model {before} -o {out}.csv",
        "damage/val",
        50,
        "DamageModel.load(before, **on).predict",
        "damage train",
    ),
    "damage map": Job(
        "damage map {data} --model {before} -o {out}",
        "stone",
        3,
        "DamageModel.load(before, **on).map",
        "damage train",
    ),
    "crack map": Job("damage map {data} -o {out}", "stone", 9, "DamageModel(**on).map"),
    "style classify": Job(
        "style classify {data} -o {out}.csv",
        PHOTOS,
        31,
        "TraditionClassifier(encoder=SiglipEncoder(**on)).predict",
    ),
    "style train": Job("style train {data} -o {out} --size 320 --epochs 1", "facades/val"),
    "style detect": Job(
        "style detect {data} --model {before} -o {out}.json",
        "facades/test",
        46,
        "StyleDetector.load(before, **on).find",
        "style train",
    ),
    "audit": Job("eval audit {data}", ELEMENTS),
    "split": Job("eval split {data} -o {out}.csv", ELEMENTS),
}
CALL = """
import sys, time
from heritage_candidates import SamProposer
from heritage_damage import DamageModel
from heritage_encoders import SiglipEncoder
from heritage_style import StyleDetector, TraditionClassifier
from heritage_survey import Pipeline
device, precision, before, first, second = sys.argv[1:]
on = dict(device=device, precision=precision)
call = {}
call(second)
start = time.perf_counter()
call(first)
print(time.perf_counter() - start)
"""


@dataclass(frozen=True)
class Bench:
    """Runs the source of one `checkout`, and keeps its inputs and outputs in `work`."""

    checkout: Path
    work: Path
    options: argparse.Namespace

    def row(self, name: str) -> str:
        job = JOBS[name]
        count = job.count and max(round(job.count * self.options.scale), 2)
        before = self.work / str(job.after)
        if job.after and not before.exists():
            self.command(JOBS[job.after], JOBS[job.after].count, before)
        data, many = self.command(job, count, self.work / name)
        paths = find_photos(data) if job.data else []
        cells = [len(paths) or "", f"{many:.1f}"]
        if job.call:
            one = self.command(job, 1, self.work / f"{name} once")[1]
            cells += [f"{one:.1f}", f"{(many - one) / (len(paths) - 1):.2f}"]
        if job.call and not self.options.no_calls:
            where = self.options.device, self.options.precision, before, *paths[:2]
            cells.append(f"{float(self.python(CALL.format(job.call), *where).split()[-1]):.2f}")
        label = name if self.checkout == ROOT else f"{name}, in {self.checkout.name}"
        return f"| {' | '.join(map(str, [label, *cells, *[''] * (5 - len(cells))]))} |"

    def command(self, job: Job, count: int, output: Path) -> tuple[Path, float]:
        data = self.pictures(job, count)
        package, *words = shlex.split(job.command)
        names = {"data": data, "out": output, "before": self.work / str(job.after)}
        words = [word.format(**names) for word in words]
        if package != "eval" and words[0] != "export":
            words += ["--device", self.options.device, "--precision", self.options.precision]
        start = time.perf_counter()
        self.python(f"from heritage_{package}.cli import main; raise SystemExit(main())", *words)
        return data, time.perf_counter() - start

    def pictures(self, job: Job, count: int) -> Path:
        """A folder with `count` of the job's pictures, spread evenly, or with 0 all of them."""
        source = self.options.data / job.data
        if not count:
            return source
        paths, folder = find_photos(source), Path(tempfile.mkdtemp(dir=self.work))
        for number in range(count := min(count, len(paths))):
            path = paths[number * len(paths) // count]
            (copy := folder / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
            if job.megapixels:
                picture = Image.open(path)
                factor = (job.megapixels * 1e6 / picture.width / picture.height) ** 0.5
                ImageOps.scale(picture, factor).save(copy)
        return folder

    def python(self, code: str, *arguments: object) -> str:
        sources = os.pathsep.join(map(str, self.checkout.resolve().glob("packages/*/src")))
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"PYTHONPATH": sources, "HERITAGE_CACHE": cache}
            command = [sys.executable, "-c", code, *map(str, arguments)]
            run = subprocess.run(command, env=environment, capture_output=True, text=True)
        if run.returncode:
            raise SystemExit(f"{shlex.join(command[3:])} failed:\n{run.stderr[-2000:]}")
        return run.stdout


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder that docs/benchmarks.md describes")
    names = ", ".join(map(shlex.quote, JOBS))
    parser.add_argument(
        "--only", nargs="+", default=list(JOBS), choices=JOBS, metavar="JOB", help=names
    )
    parser.add_argument("--beside", type=Path, help="a checkout of another commit, to time too")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of pictures")
    parser.add_argument("--no-calls", action="store_true", help="time only the commands")
    parser.add_argument("--device", default="cpu", help="default: cpu")
    parser.add_argument("--precision", default="fp32", help="default: fp32")
    options = parser.parse_args()
    print("| Job | Pictures | Seconds for all | For one | For each further one | Python call |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as work:
        benches = [
            Bench(checkout, Path(tempfile.mkdtemp(dir=work)), options)
            for checkout in filter(None, [ROOT, options.beside])
        ]
        for name in sorted(options.only, key=list(JOBS).index):
            for bench in benches:
                print(bench.row(name), flush=True)


if __name__ == "__main__":
    main()
