import ast
import importlib
import subprocess
import sys

import pytest
from shops import ROOT

FORBIDDEN = {
    "garden_gym": ("agents", "experiments", "garden_gym.agents", "garden_gym.experiments"),
    "agents": ("agents", "experiments", "garden_gym.experiments"),
    "experiments": ("agents", "experiments"),
}
PACKAGES = ["garden_gym", "garden_gym.wrappers", "garden_gym.agents", "garden_gym.experiments"]


def imported_names(file, folder):
    home = ["garden_gym"] + [folder] * (folder != "garden_gym") + list(file.relative_to(ROOT / folder).parts)
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = home[: -node.level] if node.level else []
            yield from (".".join(filter(None, [*base, node.module, alias.name])) for alias in node.names)


@pytest.mark.parametrize("folder", FORBIDDEN)
def test_imports_run_one_way(folder):
    banned = tuple(f"{name}." for name in FORBIDDEN[folder])
    found = [
        (file.name, name) for file in (ROOT / folder).rglob("*.py") for name in imported_names(file, folder)
    ]
    assert found and [pair for pair in found if f"{pair[1]}.".startswith(banned)] == []


@pytest.mark.parametrize("package", PACKAGES)
def test_what_is_public_is_listed_and_documented(package):
    module = importlib.import_module(package)
    docs = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    assert [name for name in module.__all__ if not hasattr(module, name) or name not in docs] == []


def test_importing_loads_no_heavy_library():
    code = f"""
import sys, {", ".join(PACKAGES)}
from garden_gym.experiments._cli import _parser
_parser()
print(sorted({{"torch", "sklearn", "scipy", "matplotlib", "openai", "joblib", "agents"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
