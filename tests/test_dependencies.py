"""The tests run beside many libraries, and a user has only those that pyproject.toml asks for."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parent.parent
# `compression` is in the standard library from Python 3.14, and `backports` has it before.
OWN = {"steed", "steed_ext", "compression", "backports", *sys.stdlib_module_names}
# For results in their forms, and for input that is already in them.
CALLERS_OWN = {"numpy", "pandas", "polars"}
WITH_DISTRIBUTED = {"dask", "cloudpickle"}


def imported_by(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.split(".")[0]


def normal(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def test_every_library_that_steed_imports_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    declared = set(map(normal, project["dependencies"] + extras["cluster"] + extras["remote"]))
    providers = packages_distributions()
    undeclared = [
        (file.relative_to(ROOT).as_posix(), library)
        for file in ROOT.glob("steed*/**/*.py")
        for library in set(imported_by(file)) - OWN - CALLERS_OWN - WITH_DISTRIBUTED
        if declared.isdisjoint(map(normal, providers.get(library, ())))
    ]
    assert undeclared == []
