"""Lint, types and tests. Each package is tested with only its own declared dependencies.

With no arguments it runs the quick sessions on the Python that starts it. `-p 3.12` runs their
tests on another, `-t cpu` or `-t gpu` those for one device, and `-t motif` those of one package.
docs/development.md has the rest.
"""

import itertools
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import nox

ROOT = Path(__file__).parent
PROJECTS = {
    path.parent.name: tomllib.loads(path.read_text(encoding="utf-8"))["project"]
    for path in sorted(ROOT.glob("packages/*/pyproject.toml"))
}
PACKAGES = list(PROJECTS)
GPU_PACKAGES = [
    name for name in PACKAGES if (ROOT / "packages" / name / "tests/test_gpu.py").exists()
]
THIS_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
PYTHONS = ["3.11", "3.12", "3.13", "3.14"]
PLATFORMS = [
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
    "x86_64-pc-windows-msvc",
    "aarch64-apple-darwin",
]
EXTRAS = {"survey": ["--extra=ray"]}
QUICK = "not gpu and not weights and not network"
DEVICE = "import heritage_encoders.runtime as r; print('device:', r.Compute.choose().device)"

nox.options.default_venv_backend = "uv"
nox.options.allow_parallel, nox.options.parallel = True, 2
# This would also hide a session that is asked for by name and is on another Python.
if not re.search(r"-3\.\d+|lowest", " ".join(sys.argv[1:])):
    nox.options.pythons = [THIS_PYTHON]


def each(packages: list[str], *, tagged: bool = False) -> list[nox.param]:
    """A session's parameter for each package."""
    return [nox.param(name, id=name, tags=[name] * tagged) for name in packages]


def lacks_gpu(session: nox.Session) -> None:
    """End a session that has no GPU to test."""
    end = (
        session.error
        if os.environ.get("HERITAGE_REQUIRE_GPU", "0") not in ("", "0")
        else session.skip
    )
    end("no GPU (CUDA or MPS) that works on this machine, so nothing was compared with the CPU")


def may_have_gpu() -> bool:
    """As far as can be told with nothing installed."""
    if sys.platform == "darwin":
        return platform.machine() == "arm64"
    program = shutil.which("nvidia-smi")
    return bool(program and b"GPU" in subprocess.run([program, "-L"], capture_output=True).stdout)


def install(session: nox.Session, *selection: str) -> None:
    """Make the session's environment hold exactly this selection from the lock file."""
    session.run_install(
        *("uv", "sync", "--locked", "--quiet", *selection),
        f"--python={session.virtualenv.location}",
        env={"UV_PROJECT_ENVIRONMENT": session.virtualenv.location},
    )


def run_offline(session: nox.Session, path: str, marks: str = QUICK, keras: str = "torch") -> None:
    """With the Hub out of reach and its cache empty, as on a machine that has never been online."""
    # Not session.create_tmp(), which moves TMPDIR into the environment, where Ray refuses to work.
    with tempfile.TemporaryDirectory() as nowhere:
        environment = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": nowhere, "KERAS_BACKEND": keras}
        # Two sessions share the cores, and torch's threads spin while they wait for one.
        environment["OMP_NUM_THREADS"] = str(max((os.cpu_count() or 1) // 2, 1))
        session.run("pytest", path, "-m", marks, *session.posargs, env=environment)


def with_siblings(package: str) -> list[str]:
    """The package and those of ours that it needs."""
    own = (text.removeprefix("heritage-") for text in PROJECTS[package]["dependencies"])
    needed = {
        name for text in own for name in PACKAGES if text.startswith((f"{name}=", f"{name}["))
    }
    return sorted({package}.union(*map(with_siblings, needed)))


def locked_versions(session: nox.Session) -> Path:
    """Write the lock's third-party packages as a requirements file, and return its path."""
    listing = Path(session.create_tmp(), "requirements.txt").absolute()
    export = "uv", "export", "-q", "--locked", "--no-emit-workspace", "--no-hashes"
    session.run(*export, "--group=packages", "-o", listing)
    return listing


@nox.session(python=THIS_PYTHON)
def lint(session: nox.Session) -> None:
    """Style, formatting, the import rules between packages, and the workflow."""
    install(session, "--group=packages", "--group=lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("lint-imports")
    if shutil.which("actionlint"):
        session.run("actionlint", external=True)
    else:
        session.warn("actionlint is not on PATH, so the workflow was not checked")


@nox.session(python=THIS_PYTHON)
def types(session: nox.Session) -> None:
    """Strict mypy on the source."""
    install(session, "--group=packages", "--group=lint")
    session.run("mypy")


@nox.session(python=THIS_PYTHON)
def site(session: nox.Session) -> None:
    """The documentation, into site/. A broken link fails it."""
    install(session, "--only-group=docs")
    session.run("mkdocs", "build", "--strict", "--quiet")


@nox.session(python=PYTHONS, tags=["cpu"])
def integration(session: nox.Session) -> None:
    """The packages together, and the examples in the documentation."""
    install(session, "--group=packages", "--group=test")
    run_offline(session, "integration_tests")


@nox.session(python=PYTHONS, tags=["cpu"])
@nox.parametrize("package", each(PACKAGES, tagged=True))
def cpu(session: nox.Session, package: str) -> None:
    """One package's quick tests. Keras runs on torch."""
    install(session, f"--package=heritage-{package}", "--group=test", *EXTRAS.get(package, ()))
    run_offline(session, f"packages/{package}")


@nox.session(python=THIS_PYTHON)
def example(session: nox.Session) -> None:
    """The example of a downstream project, by its own noxfile, on the lock's versions."""
    install(session, "--only-group=nox")
    # As a URL, because uv splits this variable at spaces.
    constraints = {"UV_CONSTRAINT": locked_versions(session).as_uri()}
    session.run("nox", "-f", "examples/motif-service/noxfile.py", env=constraints)


@nox.session(python=PYTHONS, tags=["gpu"], allow_parallel=False)
@nox.parametrize("package", each(GPU_PACKAGES, tagged=True))
def gpu(session: nox.Session, package: str) -> None:
    """One package's results on a GPU, checked against the CPU's."""
    if not may_have_gpu():
        lacks_gpu(session)
    install(session, f"--package=heritage-{package}", "--group=test")
    if "device: cpu" in str(session.run("python", "-c", DEVICE, silent=True, log=False)):
        lacks_gpu(session)
    run_offline(session, f"packages/{package}/tests/test_gpu.py", "gpu")


@nox.session(python=PYTHONS[:3], tags=["cpu", "damage"])
def tensorflow(session: nox.Session) -> None:
    """The damage package's Keras code again, on TensorFlow."""
    install(session, "--package=heritage-damage", "--extra=tensorflow", "--group=test")
    run_offline(session, "packages/damage", f"keras and {QUICK}", keras="tensorflow")


@nox.session(python=THIS_PYTHON, default=False)
def online(session: nox.Session) -> None:
    """The tests that download: those with real weights, and one with a IIIF validator."""
    install(session, "--all-packages", "--group=packages", "--group=test")
    session.run("pytest", "-m", "(weights or network) and not gpu", *session.posargs)


@nox.session(python=PYTHONS[0], default=False)
@nox.parametrize("package", each(PACKAGES))
def lowest(session: nox.Session, package: str) -> None:
    """One package's quick tests, on the oldest versions that it and its siblings allow."""
    extras = {"core": "[supervision]", "survey": "[ray]"}.get(package, "")
    paths = (f"-epackages/{name}{extras * (name == package)}" for name in with_siblings(package))
    group = f"--group=packages/{package}/pyproject.toml:test"
    session.install("--quiet", "--resolution=lowest-direct", *paths, group)
    run_offline(session, f"packages/{package}")


@nox.session(python=THIS_PYTHON, default=False)
@nox.parametrize("package", each(PACKAGES))
@nox.parametrize("source", ["wheel", "git"], ids=["wheel", "git"])
@nox.parametrize("installer", ["uv", "pip"], ids=["uv", "pip"])
def installs(session: nox.Session, installer: str, source: str, package: str) -> None:
    """Install one package outside the checkout, and run its main job. Git gives the last commit."""
    with tempfile.TemporaryDirectory() as temporary, session.chdir(temporary):
        if source == "wheel":
            for name in with_siblings(package):
                session.run("uv", "build", "-q", "--wheel", "-o", ".", ROOT / "packages" / name)
            wanted = [str(path) for path in Path().glob("*.whl")]
        else:
            # The line of the package's README. uv finds the siblings by itself.
            readme = (ROOT / "packages" / package / "README.md").read_text(encoding="utf-8")
            line = re.findall(r'^pip install ("git.*)', readme, re.MULTILINE)[0]
            wanted = shlex.split(line.replace("$REPO", ROOT.as_uri()))[-1 * (installer == "uv") :]
        session.run(
            "uv", "venv", "-q", "--python", sys.executable, *["--seed"] * (installer == "pip")
        )
        python = Path(".venv", "Scripts" if sys.platform == "win32" else "bin", "python").absolute()
        if installer == "uv":
            session.run("uv", "pip", "install", "-q", "--python", python, *wanted)
        else:
            session.run(
                python, "-m", "pip", "install", "-q", "--no-compile", *wanted, external=True
            )
        job = shutil.copy(ROOT / "integration_tests/main_jobs.py", ".")
        session.run(python, job, package, external=True)


@nox.session(python=THIS_PYTHON, default=False)
def platforms(session: nox.Session) -> None:
    """Check that the lock has a wheel of everything for each supported Python and system."""
    listing = locked_versions(session)
    for python, system in itertools.product(PYTHONS, PLATFORMS):
        session.run(
            *("uv", "pip", "install", "-q", "--dry-run", "--no-deps", "--only-binary=:all:"),
            *("-r", listing, f"--python-version={python}", f"--python-platform={system}"),
            env={"MACOSX_DEPLOYMENT_TARGET": "15.0"},
        )


@nox.session(python=THIS_PYTHON, default=False)
def wheels(session: nox.Session) -> None:
    """Each package's wheel and source archive, into dist/."""
    session.run("uv", "build", "--all-packages")
