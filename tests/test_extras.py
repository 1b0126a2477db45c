import shlex
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement

import measdenoise as md
from measdenoise import extras

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
FOR_USERS = {
    extra: libraries
    for extra, libraries in PROJECT["optional-dependencies"].items()
    if not extra.startswith(("test", "lint", "benchmarks"))
}


@pytest.mark.parametrize("extra", FOR_USERS)
def test_the_remedy_names_the_libraries_of_the_extra(extra):
    with pytest.raises(md.MissingExtraError, match=f"needs the {extra} extra .*no_such_library") as raised:
        extras.require("no_such_library", extra)
    named = str(raised.value).split('"')[1::2][-len(FOR_USERS[extra]) :]
    assert set(map(Requirement, named)) == set(map(Requirement, FOR_USERS[extra]))


@pytest.mark.parametrize(
    ("pip", "start"),
    [
        (True, ["/my lab/python", "-m", "pip", "install"]),
        (None, ["uv", "pip", "install", "--python", "/my lab/python"]),
    ],
)
def test_the_remedy_installs_into_the_running_python(monkeypatch, pip, start):
    monkeypatch.setattr(sys, "executable", "/my lab/python")
    monkeypatch.setattr(extras, "PathFinder", SimpleNamespace(find_spec=lambda name: pip))
    assert shlex.split(extras.install_command("zmq")) == [*start, *FOR_USERS["zmq"]]
