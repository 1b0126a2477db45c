"""What is remembered from one start to the next."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from PyQt5.QtCore import QStandardPaths

import measdenoise as md
from measdenoise_gui.model.choices import Choices

VERSION = 1
MOST_RECENT = 10


@dataclass
class Preferences:
    """`layout` holds Qt's own descriptions of the window, in hexadecimal."""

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
        """The defaults, unless the file is sound: it must never keep the viewer from starting."""
        with suppress(OSError, ValueError, TypeError, RecursionError):
            found = cls(**json.loads(path.read_text("utf-8")))
            alike = all(type(value) is type(vars(found)[name]) for name, value in vars(cls()).items())
            if alike and found.format_version == VERSION:
                Choices.of(**found.settings)
                list(map(bytes.fromhex, found.layout.values()))
                list(map(Path, found.recent))
                return found
        return cls()

    def save(self, path: Path) -> None:
        with suppress(OSError, md.OutputError):  # a read-only home must not keep the window from closing
            path.parent.mkdir(parents=True, exist_ok=True)
            with md.publishing(path, overwrite=True) as scratch:
                scratch.write_text(json.dumps(asdict(self), indent=1), "utf-8")

    def remember(self, path: Path) -> None:
        self.recent = list(dict.fromkeys([str(path), *self.recent]))[:MOST_RECENT]
