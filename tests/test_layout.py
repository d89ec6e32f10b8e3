"""Imports run one way, and BUILD says what they are."""

import ast
import graphlib
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

import tf_debleu

ROOT = Path(__file__).parent.parent
FOLDERS = ["tf_debleu", "trainers", "examples", "benchmarks", "tests"]


def glob(patterns, exclude=()):
    paths = {path.relative_to(ROOT).as_posix() for p in patterns for path in ROOT.glob(p)}
    return sorted(paths.difference(glob(exclude) if exclude else ()))


def read_build():
    """The `srcs` and `deps` of each target, by rule and name. BUILD is also valid Python."""
    rules = {"py_library": {}, "py_binary": {}, "py_test": {}}

    def rule(targets):
        def declare(name, srcs=(), deps=(), **_):
            targets[name] = (set(srcs), {dep.removeprefix(":") for dep in deps})

        return declare

    names = {name: rule(targets) for name, targets in rules.items()}
    exec((ROOT / "BUILD").read_text(), names | {"glob": glob, "load": lambda *_: None})
    return rules.values()


LIBRARIES, BINARIES, TESTS = read_build()
OWNERS = {source: name for name, (sources, _) in LIBRARIES.items() for source in sources}


def imported_names(source):
    for node in ast.walk(ast.parse((ROOT / source).read_bytes())):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module, names):
                yield from (f"{module}.{alias.name}" for alias in names)
            # A command that is run as `python -m trainers.NAME`.
            case ast.Constant(str(text)) if text.startswith("trainers."):
                if not source.startswith("tf_debleu/"):
                    yield "trainers.generate"


def library_of(dotted_name):
    """The target that provides a module or a name in it; None for other people's packages."""
    if dotted_name in ("tf_debleu", *(f"tf_debleu.{name}" for name in tf_debleu.__all__)):
        return "tf_debleu"
    path = Path(*dotted_name.split("."))
    files = (
        f"{p.as_posix()}{end}" for p in (path, *path.parents) for end in (".py", "/__init__.py")
    )
    return next((OWNERS[file] for file in files if file in OWNERS), None)


def test_every_file_is_in_one_library():
    problems = []
    for file in glob([f"{folder}/**/*.py" for folder in FOLDERS]):
        names = [name for name, (sources, _) in LIBRARIES.items() if file in sources]
        if len(names) != 1:
            problems.append(f"BUILD: put {file} in the srcs of one py_library; it is in {names}")
    assert not problems, "\n".join(problems)


def test_each_library_depends_on_exactly_what_it_imports():
    problems = []
    for name, (sources, deps) in LIBRARIES.items():
        imports = [(source, imported) for source in sources for imported in imported_names(source)]
        if name == "tf_debleu":
            lazy = [*tf_debleu._HOMES.values(), "tf_debleu.__init__"]
            imports = [("tf_debleu/__init__.py", module) for module in lazy]
        reasons = {library_of(module): f"{source} uses {module}" for source, module in imports}
        needed = reasons.keys() - {name, None}
        for dep in sorted(needed - deps):
            problems.append(f'BUILD: add ":{dep}" to the deps of "{name}" ({reasons[dep]})')
        for dep in sorted(deps - needed):
            problems.append(f'BUILD: remove ":{dep}" from the deps of "{name}" (nothing uses it)')
    assert not problems, "\n".join(problems)


def test_each_script_and_test_has_a_target_that_depends_on_its_library():
    scripts = glob(["trainers/[!_]*.py", "examples/*.py", "benchmarks/[!_]*.py"])
    problems = [
        f'BUILD: {file} needs a {rule} with ":{OWNERS.get(file)}" in its deps'
        for rule, targets, files in [
            ("py_binary", BINARIES, scripts),
            ("py_test", TESTS, glob(["tests/**/test_*.py"])),
        ]
        for file in files
        if not any(file in srcs and OWNERS.get(file) in deps for srcs, deps in targets.values())
    ]
    assert not problems, "\n".join(problems)


def test_the_lock_pins_each_dependency_within_its_range():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    ranges = {r.name: r.specifier for r in map(Requirement, project["dependencies"])}
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    assert pins.keys() == ranges.keys()
    assert [name for name, version in pins.items() if version not in ranges[name]] == []


def test_layers_have_no_cycle():
    graph = {name: deps for name, (_, deps) in LIBRARIES.items()}
    order = list(graphlib.TopologicalSorter(graph).static_order())
    assert (
        order.index("losses")
        < order.index("training")
        < order.index("api")
        < order.index("commands")
    )
