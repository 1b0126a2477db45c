"""The commands that write files or fill the clipboard."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from PyQt5.QtCore import QBuffer, QPoint, QRect, QSize
from PyQt5.QtGui import QImage, QPaintDevice, QPainter, QPicture
from PyQt5.QtSvg import QSvgGenerator
from PyQt5.QtWidgets import QApplication

import measdenoise as md
from measdenoise.io.publishing import protect_inputs, publishing
from measdenoise_gui.model.exports import Progress, export_csv, export_hdf5
from measdenoise_gui.panels.file_dialogs import ask_to_open, ask_to_save
from measdenoise_gui.panels.task_bar import TaskBar
from measdenoise_gui.plots.stack import PlotStack

Rendered = TypeVar("Rendered")

PRINT_SCALE = 2  # an exported image has this many pixels across for each one on the screen


class Exporter:
    def __init__(self, stack: PlotStack, tasks: TaskBar) -> None:
        self._stack = stack
        self._session = stack.session
        self._tasks = tasks

    def hdf5(self, everything: bool) -> None:
        recipe = self._session.recipe(everything)
        self._ask("Export HDF5", "_denoised.h5", lambda path: self._tasks.start(partial(export_hdf5, recipe, path)))

    def csv(self) -> None:
        self._session.recipe()  # raises if nothing is plotted
        active = self._session.active or self._session.tracks[0]
        tracks = [track for track in self._session.tracks if track.clock is active.clock]
        left_out = len(self._session.tracks) - len(tracks)
        selection = self._session.own(active, self._session.viewport.selection)

        def work(path: Path, progress: Progress) -> str:
            remark = f". Left out: {left_out} on another time base than {active.name}" if left_out else ""
            return export_csv(tracks, selection, path, progress) + remark

        self._ask("Export CSV", ".csv", lambda path: self._tasks.start(partial(work, path)))

    def png(self) -> None:
        self._ask("Export PNG", ".png", self.write_png)

    def svg(self) -> None:
        self._ask("Export SVG", ".svg", self.write_svg)

    def write_png(self, path: Path) -> None:
        render = self._recorded(_as_image)
        self._write(path, lambda: encode_png(render()))

    def write_svg(self, path: Path) -> None:
        self._write(path, self._recorded(_as_svg))

    def copy_picture(self) -> None:
        def copy(image: QImage) -> None:
            QApplication.clipboard().setImage(image)
            self._session.tell("Copied the plots.")

        self._session.errands.start("picture", self._recorded(_as_image), copy)

    def copy_command(self) -> None:
        self.copy_text(self._session.recipe().command())

    def copy_python(self) -> None:
        self.copy_text(self._session.recipe().python())

    def copy_text(self, text: str) -> None:
        QApplication.clipboard().setText(text)
        self._session.tell(f"Copied: {' '.join(text.split())}")

    def save_settings(self) -> None:
        keywords = self._session.choices.for_settings_file()

        def save(path: Path) -> None:
            self._session.errands.start(f"write {path}", lambda: md.save_settings(path, keywords), self._wrote(path))

        self._ask("Save settings", ".toml", save)

    def load_settings(self) -> None:
        def apply(keywords: dict[str, object]) -> None:
            channels = keywords.pop("channels", None)
            self._session.choose(self._session.choices.replaced(keywords), denoising=True)
            if channels:
                self._session.tell("Loaded, but for the list of channels: choose those in the tree.")

        def load(paths: list[Path]) -> None:
            self._session.errands.start("settings", lambda: md.load_settings(paths[0]), apply)

        ask_to_open(self._stack, "Load settings", self._suggestion("").parent, "Settings (*.toml)", load)

    def _suggestion(self, ending: str) -> Path:
        source = self._session.document.source if self._session.document else Path("measdenoise").absolute()
        return source.with_name(source.stem + ending)

    def _ask(self, title: str, ending: str, write: Callable[[Path], object]) -> None:
        def chosen(path: Path) -> None:
            if document := self._session.document:
                protect_inputs(path, document.files)
            write(path)

        ask_to_save(self._stack, title, self._suggestion(ending), chosen)

    def _write(self, path: Path, encode: Callable[[], bytes]) -> None:
        self._session.errands.start(f"write {path}", lambda: write_file(path, encode()), self._wrote(path))

    def _wrote(self, path: Path) -> Callable[[object], None]:
        return lambda _: self._session.tell(f"Wrote {path}")

    def _recorded(self, render: Callable[[list[QPicture], QSize], Rendered]) -> Callable[[], Rendered]:
        """Record the plots as they are now, and return a function that renders them on any thread."""
        pictures, size = self._stack.record(), self._stack.export_area().size().toSize()
        return lambda: render(pictures(), size)


def _as_image(pictures: list[QPicture], size: QSize) -> QImage:
    image = QImage(size * PRINT_SCALE, QImage.Format_RGB32)
    _play(pictures, image, PRINT_SCALE)
    return image


def _as_svg(pictures: list[QPicture], size: QSize) -> bytes:
    buffer, generator = QBuffer(), QSvgGenerator()
    generator.setOutputDevice(buffer)
    generator.setSize(size)
    generator.setViewBox(QRect(QPoint(), size))
    generator.setResolution(pictures[0].logicalDpiX())
    _play(pictures, generator, 1)
    return buffer.data().data()


def _play(pictures: list[QPicture], device: QPaintDevice, scale: float) -> None:
    with QPainter(device) as painter:
        painter.scale(scale, scale)
        for picture in pictures:
            painter.drawPicture(0, 0, picture)


def encode_png(image: QImage) -> bytes:
    buffer = QBuffer()
    image.save(buffer, "PNG")
    return buffer.data().data()


def write_file(path: Path, content: bytes, overwrite: bool = True) -> None:
    with publishing(path, overwrite) as scratch:
        scratch.write_bytes(content)
