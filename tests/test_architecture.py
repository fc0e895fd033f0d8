import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import shrinkwise

PACKAGE = Path(shrinkwise.__file__).parent
# Each may import only from those before it.
LAYERS = [
    "errors",
    "atomic",
    "core",
    "families",
    "theory",
    "summaries",
    "noise",
    "estimators",
    "posterior",
    "prior",
    "rules",
    "methods",
    "models",
    "tables",
    "files",
    "observations",
    "model_files",
    "results",
    "decisions",
    "diagnostics",
    "present",
    "api",
    "simulation",
    "demo",
    "sklearn",
    "__init__",
    "cli",
    "__main__",
]


def module_path(name):
    stem = PACKAGE.joinpath(*name.split(".")[1:])
    return next((path for path in (stem.with_suffix(".py"), stem / "__init__.py") if path.exists()), None)


def imports_of(path):
    """Those inside functions too, but not those for annotations alone."""
    nodes = list(ast.walk(ast.parse(path.read_text())))
    guards = [
        node for node in nodes if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
    ]
    for node in set(nodes) - {each for guard in guards for each in guard.body}:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("shrinkwise"):
            yield from (
                module_path(f"{node.module}.{each.name}") or module_path(node.module) for each in node.names
            )
        elif isinstance(node, ast.Import):
            yield from (module_path(each.name) for each in node.names if each.name.startswith("shrinkwise"))


IMPORTS = {path: set(imports_of(path)) for path in PACKAGE.rglob("*.py")}


def layer(path):
    return LAYERS.index(path.relative_to(PACKAGE).parts[0].removesuffix(".py"))


def test_imports_point_down_the_layers():
    upward = [
        (path, other) for path, others in IMPORTS.items() for other in others if layer(other) > layer(path)
    ]
    assert upward == []


def test_no_modules_import_each_other():
    assert set(TopologicalSorter(IMPORTS).static_order()) == set(IMPORTS)


def test_importing_the_package_loads_nothing_heavy():
    code = "import shrinkwise, sys; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = set(
        subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, check=True
        ).stdout.split()
    )
    assert "numpy" in loaded
    assert not loaded & {
        "scipy",
        "matplotlib",
        "pandas",
        "polars",
        "pyarrow",
        "narwhals",
        "sklearn",
        "jinja2",
    }
