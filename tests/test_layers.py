"""The order of the packages in docs/architecture.md, checked on the syntax tree."""

import ast
import re
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FILES = {
    ".".join(path.relative_to(ROOT / "python").with_suffix("").parts).removesuffix(
        ".__init__"
    ): path
    for path in (ROOT / "python/prewhiten").rglob("*.py")
}
TABLE = (ROOT / "docs/architecture.md").read_text("utf-8").split("| Package |")[1].split("\n\n")[0]
LAYERS = re.findall(r"^\| `(\w+)` \|", TABLE, re.MULTILINE)  # from the top


def package_of(module):
    return module.removeprefix("prewhiten.").partition(".")[0]


def named_modules(source, package):
    """Those of ours in any import statement, even in a function or only for types."""
    names = []
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import():
                names += [alias.name for alias in node.names]
            case ast.ImportFrom():
                base = resolve_name("." * node.level + (node.module or ""), package)
                inner = (f"{base}.{one.name}" for one in node.names if one.name != "__version__")
                names += [name if name in FILES else base for name in inner]
    return FILES.keys() & names


IMPORTS = {
    name: named_modules(
        path.read_text("utf-8"), name if path.stem == "__init__" else name.rpartition(".")[0]
    )
    for name, path in FILES.items()
}


def packages_reached(module):
    """Directly, or through modules that belong to no package, such as `machine`."""
    for name in IMPORTS[module]:
        yield from [package_of(name)] if package_of(name) in LAYERS else packages_reached(name)


def test_imports_of_every_form_are_seen():
    source = (
        "import os, prewhiten.io\ndef f():\n from . import sky\n from ..errors import InputError"
    )
    expected = {"prewhiten.io", "prewhiten.scanning.sky", "prewhiten.errors"}
    assert named_modules(source, "prewhiten.scanning") == expected


def test_the_table_lists_every_package():
    assert set(LAYERS) == {path.parent.name for path in ROOT.glob("python/prewhiten/*/__init__.py")}


@pytest.mark.parametrize("package", LAYERS)
def test_a_package_imports_only_from_those_below_it(package):
    above = LAYERS[: LAYERS.index(package)]
    modules = (name for name in FILES if package_of(name) == package)
    assert not [(name, one) for name in modules for one in packages_reached(name) if one in above]


def test_no_import_cycles():
    try:
        TopologicalSorter(IMPORTS).prepare()
    except CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))
