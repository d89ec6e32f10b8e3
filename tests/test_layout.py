"""Imports run one way, and BUILD says what they are."""

import ast
import graphlib
from pathlib import Path

ROOT = Path(__file__).parent.parent


def targets():
    """Each `py_library` of BUILD: its source files and its dependencies within the project."""
    found = {}

    def py_library(name, srcs, deps=(), **_):
        found[name] = (set(srcs), {dep[1:] for dep in deps if dep.startswith(":")})

    def glob(patterns, **_):
        return [str(path.relative_to(ROOT)) for pattern in patterns for path in ROOT.glob(pattern)]

    ignored = dict.fromkeys(["load", "py_binary"], lambda *_, **__: None)
    exec((ROOT / "BUILD").read_text(), ignored | {"py_library": py_library, "glob": glob})
    return found


def imported_files(source):
    for node in ast.walk(ast.parse((ROOT / source).read_text())):
        if isinstance(node, ast.ImportFrom):
            module = node.module.replace(".", "/")
            for name in (alias.name for alias in node.names):
                choices = (f"{module}/{name}.py", f"{module}/{name}/__init__.py", f"{module}.py")
                yield next((c for c in choices if (ROOT / c).exists()), f"{module}/__init__.py")


def test_each_target_depends_on_exactly_what_it_imports():
    libraries = targets()
    owners = {source: name for name, (sources, _) in libraries.items() for source in sources}
    everything = [*ROOT.glob("tf_debleu/**/*.py"), *ROOT.glob("trainers/*.py")]
    assert set(owners) == {str(path.relative_to(ROOT)) for path in everything}

    imports = {
        name: {owners.get(file) for s in sources for file in imported_files(s)} - {name, None}
        for name, (sources, _) in libraries.items()
    }

    assert imports == {name: deps for name, (_, deps) in libraries.items()}


def test_layers_have_no_cycle():
    graph = {name: deps for name, (_, deps) in targets().items()}
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert order.index("losses") < order.index("training") < order.index("trainers")
