"""The packages meet only through declared names, and a user's model fits wherever ours does."""

import ast
import doctest
import re
import shutil
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SOURCES = {
    ".".join(
        path.with_suffix("").parts[path.parts.index("src", len(ROOT.parts)) + 1 :]
    ).removesuffix(".__init__"): path
    for path in sorted(ROOT.glob("packages/*/src/**/*.py"))
}
TREES = {name: ast.parse(path.read_text(encoding="utf-8")) for name, path in SOURCES.items()}
DECLARED = {
    name: ast.literal_eval(node.value)
    for name, tree in TREES.items()
    for node in tree.body
    if isinstance(node, ast.Assign) and getattr(node.targets[0], "id", "") == "__all__"
}


def test_packages_import_only_each_others_declared_names():
    def is_foreign(module, here):
        return module.startswith("heritage_") and module.split(".")[0] != here.split(".")[0]

    undeclared = [
        f"{here}: {getattr(node, 'module', 'import')} {alias.name}"
        for here, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
        if is_foreign(module := getattr(node, "module", alias.name), here)
        if alias.name not in DECLARED.get(module, ())
    ]
    assert undeclared == []


def imported_by(module):
    """The modules that a module imports, inside functions and under TYPE_CHECKING too."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in TREES else node.module


def test_no_files_import_each_other_in_a_circle():
    graph = {module: set(imported_by(module)) & set(TREES) for module in TREES}
    # A circle raises CycleError, which lists its modules.
    assert set(TopologicalSorter(graph).static_order()) == set(TREES)


def test_there_are_at_most_300_exported_names():
    assert sum(map(len, DECLARED.values())) <= 300


def test_the_packages_have_one_version_and_require_it_of_each_other():
    [version] = {import_module(name).__version__ for name in DECLARED if "." not in name}
    for path in ROOT.glob("packages/*/pyproject.toml"):
        pins = re.findall(r'"heritage-[^"]+==([^"]+)"', path.read_text(encoding="utf-8"))
        assert set(pins) <= {version}, path


def test_every_declared_name_can_be_imported():
    modules = {import_module(module): names for module, names in DECLARED.items()}
    assert [x for module, names in modules.items() for x in names if not hasattr(module, x)] == []


def test_core_imports_no_torch():
    core = [module for module in TREES if module.startswith("heritage_core")]
    imported = {name.split(".")[0] for module in core for name in imported_by(module)}
    assert "numpy" in imported
    assert not imported & {"torch", "torchvision", "timm", "transformers", "keras"}


@pytest.mark.parametrize(
    ("package", "call", "folders"),
    [
        ("motif", "MotifRecognizer.load(folder).recognize", ["whole", "close-ups", "paper"]),
        ("damage", "DamageModel.load(folder).find", ["damage", "outliner"]),
        ("style", "StyleDetector.load(folder).find", ["timm"]),
    ],
    ids=["motif", "damage", "style"],
)
def test_serving_a_model_imports_no_scoring_or_plotting(package, call, folders, tmp_path):
    archive = "3157d0d-style" if package == "style" else "3157d0d"
    photo = "photo.jpg" if package == "style" else "photos/house 3/7.png"
    shutil.unpack_archive(ROOT / f"integration_tests/released/{archive}.tar.xz", tmp_path)
    code = f"""
import sys, heritage_{package}
for folder in sys.argv[1:]:
    heritage_{package}.{call}({photo!r})
print(*sys.modules)
"""
    command = [sys.executable, "-c", code, *folders]
    loaded = set(subprocess.check_output(command, cwd=tmp_path, text=True).split())
    assert "torch" in loaded
    assert not loaded & {"heritage_eval", "matplotlib", "pycocotools", "sklearn"}


def test_all_of_a_surveys_sql_is_in_its_store():
    outside = [
        name
        for name, path in SOURCES.items()
        if name.startswith("heritage_survey.") and not name.startswith("heritage_survey.store")
        if re.search(r"\.db\b|sqlite3|\bSELECT\b", path.read_text(encoding="utf-8"))
    ]
    assert outside == []


@pytest.mark.parametrize(
    "module", [name for name, path in SOURCES.items() if ">>> " in path.read_text(encoding="utf-8")]
)
def test_the_examples_in_docstrings_run(module, work_for):
    work_for(" ".join(re.findall(r">>> .*", SOURCES[module].read_text(encoding="utf-8"))))
    package = vars(import_module(module.split(".")[0]))
    failed, tried = doctest.testmod(
        import_module(module), optionflags=doctest.ELLIPSIS, extraglobs=package
    )
    assert (failed, tried > 0) == (0, True)
