import doctest
import inspect
import pkgutil
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from docs.generated_pages import api_sections, public_definitions
from heldout.detectors import catalog

ROOT = Path(__file__).parents[1]
PUBLIC = [pkgutil.resolve_name(line[4:]) for line in api_sections() if line.startswith("::: ")]
DISTRIBUTIONS = {
    "backports": "backports.zstd",
    "dateutil": "python-dateutil",
    "re2": "google-re2",
    "sklearn": "scikit-learn",
}
# Users get these from a function, whose example shows them.
RETURNED = """Choice Dataset Discovery DiscoveryCVResult IncidentResult OnboardReport Ranking ReplayResult
RunComparison Selection ToolSession"""


def test_importing_loads_nothing_heavy():
    code = "import sys, heldout; print([m for m in ('numpy', 'pandas', 'numba') if m in sys.modules])"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
        == "[]\n"
    )


@pytest.mark.parametrize("public", PUBLIC, ids=lambda public: public.__name__)
def test_a_public_name_has_a_docstring_with_an_example_that_runs(public):
    assert public.__doc__
    if inspect.isfunction(public) and public.__annotations__["return"] not in (None, "None"):
        assert "Returns:" in public.__doc__
    if public.__name__ not in RETURNED.split() and Exception not in getattr(public, "__mro__", ()):
        examples = doctest.DocTestParser().get_examples(public.__doc__)
        assert any(each.want and doctest.SKIP not in each.options for each in examples)


def test_every_detector_and_transformer_is_public():
    assert set(map(catalog.load, catalog.STORED.values())) <= set(PUBLIC)


def test_every_library_that_the_source_imports_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [
        each for name in ("paper", "llm", "serve", "dask") for each in project["optional-dependencies"][name]
    ]
    declared = {canonicalize_name(Requirement(each).name) for each in (*project["dependencies"], *extras)}
    source = "\n".join(path.read_text("utf-8") for path in ROOT.glob("src/**/*.py"))
    found = re.findall(
        r"^ *(?:import (\w+)[\w.]*(?: as \w+)?(?:$|  #)|from (\w+)[\w.]* import )", source, re.M
    )
    modules = set(map("".join, found)) - {*sys.stdlib_module_names, "compression", "heldout"}
    assert {"numpy", "typer"} <= modules
    assert {canonicalize_name(DISTRIBUTIONS.get(module, module)) for module in modules} - declared == set()


def test_the_api_reference_lists_every_public_name():
    assert {f"::: {path}" for path in public_definitions("heldout")} <= set(api_sections())
