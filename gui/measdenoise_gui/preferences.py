"""What is remembered from one start to the next."""

from __future__ import annotations

import json
import os
import zlib
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from PyQt5.QtCore import QStandardPaths

import measdenoise as md
from measdenoise.io.publishing import publishing
from measdenoise_gui.model.choices import Choices

VERSION = 1
MOST_RECENT = 10
CHECKSUM = "checksum"


@dataclass
class Preferences:
    """The contents of the preferences file.

    Attributes:
        lanes: The names of the extra lanes that are shown.
        layout: Qt's own descriptions of the window, in hexadecimal. Damage to one can crash Qt, so they are stored with
            a checksum.
    """

    dark: bool = False
    denoising: bool = True
    lanes: list[str] = field(default_factory=lambda: ["RESIDUAL"])
    recent: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=lambda: Choices.initial().lasting())
    layout: dict[str, str] = field(default_factory=dict)
    format_version: int = VERSION

    @staticmethod
    def usual_place() -> Path:
        return Path(QStandardPaths.writableLocation(QStandardPaths.GenericConfigLocation), "measdenoise", "viewer.json")

    @classmethod
    def load(cls, path: Path) -> Preferences:
        """Read the file, or return the defaults if it is not sound. It must never keep the viewer from starting."""
        with suppress(OSError, ValueError, TypeError, OverflowError, RecursionError):
            found = cls(**json.loads(path.read_text("utf-8")))
            alike = all(type(value) is type(vars(found)[name]) for name, value in vars(cls()).items())
            if alike and found.format_version == VERSION:
                found.settings = Choices.of(**found.settings).lasting()
                stated = found.layout.pop(CHECKSUM, None)
                if stated not in (_checksum(found.layout), None):
                    found.layout = {}
                found.recent = [name for name in found.recent[:MOST_RECENT] if "\0" not in os.fspath(name)]
                return found
        return cls()

    def save(self, path: Path) -> None:
        layout = self.layout | {CHECKSUM: _checksum(self.layout)}
        with suppress(OSError, md.OutputError):  # a read-only home must not keep the window from closing
            path.parent.mkdir(parents=True, exist_ok=True)
            with publishing(path, overwrite=True) as scratch:
                scratch.write_text(json.dumps(asdict(self) | {"layout": layout}, indent=1), "utf-8")

    def remember(self, path: Path) -> None:
        self.recent = list(dict.fromkeys([str(path), *self.recent]))[:MOST_RECENT]


def _checksum(layout: dict[str, str]) -> str:
    return f"{zlib.crc32(b''.join(map(bytes.fromhex, layout.values()))):08x}"
