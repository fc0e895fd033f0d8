"""The manual's examples run, and print what the manual says.

A page's `python` and `sh` blocks run in order in an empty folder. A `text` block straight after one must
match its output, where "..." stands for anything. `bash` blocks are not run.
"""

import doctest
import os
import pkgutil
import re
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

import shrinkwise

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def run_in_shell(script):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["bash", "-euo", "pipefail", "-c", f"exec 2>&1\n{script}"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PATH": path})
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.stem
)
def test_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    text = page.read_text()
    for engine in re.findall(r"^(?:import|from) (dask|duckdb|pyspark)", text, re.MULTILINE):
        pytest.importorskip(engine)
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, code, shown in EXAMPLE.findall(text):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        printed = capsys.readouterr().out if language == "python" else run_in_shell(code)
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert not shown or doctest.OutputChecker().check_output(shown, printed, flags), f"{code}\n{printed}"


@each_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_names_everything_public():
    reference = (ROOT / "docs" / "reference.md").read_text()
    assert [name for name in shrinkwise.__all__ if not re.search(rf"\b{name}\b", reference)] == []


def test_examples_in_docstrings_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = [module.name for module in pkgutil.walk_packages(shrinkwise.__path__, "shrinkwise.")]
    sources = {name: Path(find_spec(name).origin) for name in names}
    outcomes = [
        doctest.testmod(import_module(name)) for name, path in sources.items() if ">>>" in path.read_text()
    ]
    assert sum(outcome.attempted for outcome in outcomes) > 0
    assert sum(outcome.failed for outcome in outcomes) == 0
