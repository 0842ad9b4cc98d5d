"""Run every GPU test and benchmark, within ten minutes, from a checkout that is not installed.

It needs neither a network nor weights: the networks have seeded random weights, and the one that is
timed has its real size. What the machine with the GPU lacks can be carried to it as wheels:

python scripts/gpu.py --pack wheels/      # where there is a network, with uv and pip
python scripts/gpu.py --wheels wheels/    # on the machine with the GPU
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.metadata import distributions
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TESTS = {path.parts[-3]: path for path in sorted(ROOT.glob("packages/*/tests/test_gpu.py"))}
# A machine for deep learning usually has these, and they are too large to carry.
USUAL = [
    *("torch", "torchvision", "timm", "transformers", "huggingface-hub", "tokenizers"),
    *("numpy", "pillow", "scipy", "scikit-learn", "scikit-image", "matplotlib"),
    *("opencv-python-headless", "h5py", "grpcio"),
]


def seconds_for(work: Callable[[], object]) -> float:
    """The second of two runs. Every result ends on the host, so the device has finished."""
    work()
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def benchmark(device: str, points: int) -> None:
    """Time ours beside Meta's generator. Only the best-scored of its random masks pass."""
    import numpy as np
    import torch
    from safetensors.torch import save_file
    from segment_anything import sam_model_registry

    from heritage_candidates import Thresholds
    from heritage_candidates.sam.segmenter import Segmenter
    from heritage_encoders.runtime import side_by_side

    torch.manual_seed(0)
    count = 1 if device == "cpu" else 8
    pictures = list(np.random.default_rng(0).integers(0, 256, (count, 768, 1024, 3), np.uint8))
    with tempfile.TemporaryDirectory() as folder:
        save_file(sam_model_registry["vit_b"]().state_dict(), Path(folder, "model.safetensors"))
        sam = Segmenter(folder, device)
        every = Thresholds(points_per_side=2, predicted_iou=0, stability=0)
        embedding, size = sam.embed(pictures[0], every)
        masks = sam.decode(embedding, size, every)
        bar = max([0, *(mask.predicted_iou - 0.02 for mask in masks)])
        settings = Thresholds(points_per_side=points, predicted_iou=min(bar, 1), stability=0)
        ours = seconds_for(lambda: sam.generate(pictures[0], settings))
        together = seconds_for(
            lambda: [*side_by_side(lambda p: sam.generate(p, settings), pictures)]
        )
        print(f"ours: {ours:.2f} s alone, {together / count:.2f} s each of {count}", flush=True)
        for batch in (64,) if device == "cpu" else (64, 128, 256, 512):
            stock = seconds_for(lambda b=batch: sam.generate_with_stock(pictures[0], settings, b))
            print(
                f"Meta's, {batch} at once: {stock:.2f} s, {stock / ours:.1f} times ours", flush=True
            )


def pack(folder: Path, python: str, present: list[str]) -> None:
    """Download the locked wheels for this version of `python` on x86-64 Linux into `folder`.

    The packages that are `present` there are left out, with whatever only they need.
    """
    export = ["uv", "export", "--frozen", "--no-emit-workspace", "--no-hashes"]
    export += [f"--package=heritage-{name}" for name in TESTS]
    # Ultralytics requires polars, 50 MB, for tables that our trainer never makes.
    export += [f"--prune={name}" for name in (*present, "polars")]
    locked = subprocess.check_output(export, cwd=ROOT)
    # pip would evaluate the lock's markers for this machine, and not for that one.
    target = [f"--python-version={python}", "--python-platform=x86_64-manylinux_2_28"]
    compile_pins = ["uv", "pip", "compile", "-", "--no-deps", "--no-python-downloads"]
    compile_pins += ["--no-header", "--no-annotate"]
    pins = subprocess.check_output([*compile_pins, *target], input=locked).decode().split()
    tags = ["manylinux2014", *(f"manylinux_2_{glibc}" for glibc in range(17, 29))]
    download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--only-binary=:all:"]
    download += [f"--python-version={python}", *(f"--platform={tag}_x86_64" for tag in tags)]
    subprocess.run([*download, "-d", folder, *pins], check=True)
    size = sum(path.stat().st_size for path in folder.glob("*.whl"))
    print(f"{folder}: {len(pins)} wheels for Python {python}, {size / 1e6:.0f} MB")


def install_missing(wheels: Path, target: str) -> None:
    """Install into `target` those of the `wheels` whose packages this Python lacks."""
    missing = [x for x in wheels.glob("*.whl") if not any(distributions(name=x.name.split("-")[0]))]
    if missing:
        install = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-deps"]
        subprocess.run([*install, "--no-compile", "--target", target, *missing], check=True)


def run_steps(options: argparse.Namespace) -> list[str]:
    """Run the packages' tests and the benchmark as the `options` say, and name those that fail."""
    pytest = ["-m", "pytest", "-q", "-p", "no:cacheprovider"]
    steps = {package: [*pytest, str(path)] for package, path in TESTS.items()}
    steps["benchmark"] = [__file__, "--benchmark", f"--device={options.device}"]
    steps["benchmark"] += [f"--points={options.points}"]
    # The margin is for starting and stopping.
    end, failed = time.monotonic() + options.seconds - 20, []
    with tempfile.TemporaryDirectory() as carried:
        if options.wheels:
            install_missing(options.wheels, carried)
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join([*map(str, ROOT.glob("packages/*/src")), carried]),
            "HF_HUB_OFFLINE": "1",
            "KERAS_BACKEND": "torch",
            "HERITAGE_TEST_DEVICE": options.device,
        }
        for name in options.only or steps:
            print(f"== {name}", flush=True)
            command, left = [sys.executable, *steps[name]], max(end - time.monotonic(), 0.1)
            try:
                subprocess.run(command, cwd=ROOT, env=environment, timeout=left, check=True)
            except subprocess.SubprocessError as error:
                print(f"{name}: FAILED ({type(error).__name__})", flush=True)
                failed.append(name)
    return failed


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("--pack", type=Path, metavar="DIR", help="download wheels, and stop")
    add("--python", default="3.12", help="the version that the wheels are for; default: 3.12")
    add("--has", nargs="+", default=USUAL, metavar="NAME", help="packages not to pack")
    add("--wheels", type=Path, metavar="DIR", help="use those that are missing")
    add("--device", default="cuda", help="default: cuda; cpu tries the script and the tests")
    add("--points", type=int, default=32, help="time N × N prompts; default: 32")
    add("--only", nargs="+", choices=[*TESTS, "benchmark"], help="run only these steps")
    add("--seconds", type=float, default=600, help="stop within this time; default: 600")
    add("--benchmark", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.benchmark:
        benchmark(options.device, options.points)
        return 0
    if options.pack:
        pack(options.pack, options.python, options.has)
        return 0
    if options.wheels and not options.wheels.is_dir():
        parser.error(f"{options.wheels}: no such folder; make it with --pack")

    import torch

    if not (options.device == "cpu" or torch.accelerator.is_available()):
        parser.error("no GPU was found, so nothing ran; --device cpu tries the script itself")
    failed = run_steps(options)
    print(f"Not passed: {', '.join(failed) or 'none'}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
