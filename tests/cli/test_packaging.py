import tomllib
from pathlib import Path

import measdenoise as md

ROOT = Path(__file__).parents[2]


def test_every_export_resolves():
    assert [getattr(md, name).__name__ for name in md.__all__] == md.__all__


def test_every_subpackage_is_in_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    present = {".".join(path.parent.relative_to(ROOT).parts) for path in (ROOT / "measdenoise").rglob("*.py")}
    assert present <= set(listed)
