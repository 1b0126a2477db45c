"""The two logarithmic charts of evidence: spectra, and the GCV curves of one window."""

from __future__ import annotations

import math

import numpy as np
import pyqtgraph as pg
from PyQt5.QtCore import Qt
from PyQt5.QtGui import QPalette
from PyQt5.QtWidgets import QVBoxLayout, QWidget

from measdenoise_gui.model.analysis.evidence import GcvWindow, Spectra
from measdenoise_gui.model.display import quantities
from measdenoise_gui.model.pyramid import Doubles
from measdenoise_gui.plain_text import plain_label
from measdenoise_gui.plots.axes import colour_axis
from measdenoise_gui.themes import LIGHT, Theme

DECADES_BELOW_RAW = 2.5  # how far the spectrum's axis may reach below the raw samples' floor
FLOOR_QUANTILE = 0.1  # the quantile of the raw spectrum that counts as its floor
SPECTRUM_MARGIN = 0.2  # decades of room above and below the curves
LEAST_SCORE_RISE, MOST_SCORE_RISE = 0.35, 1.0  # decades that the GCV chart shows above the best score
LABEL_HEIGHT, LABEL_WIDTH = 24, 48  # the pixels that a tick's label needs
CRITERIA = {"gcv": "GCV score", "loo": "Leave-one-out score", "risk": "Unbiased risk"}


class DecadeAxis(pg.AxisItem):  # type: ignore[misc]
    """An axis of logarithms, labelled at powers of ten and, if the range is short, at 2 and 5 times them.

    pyqtgraph's own logarithmic mode marks all nine steps of a decade, which crowds a chart as small as these.
    """

    def tickValues(self, low: float, high: float, size: float) -> list[tuple[float, list[float]]]:
        room = max(size / (LABEL_HEIGHT if self.orientation == "left" else LABEL_WIDTH), 2)
        stride = math.ceil((high - low) / room) or 1
        decades = range(math.floor(low / stride) * stride, math.ceil(high) + 1, stride)
        for factors in ((1, 2, 5) if 3 * (high - low) <= room else (1,), (1, 2, 3, 5, 7)):
            ticks = [
                tick for decade in decades for factor in factors if low <= (tick := decade + math.log10(factor)) <= high
            ]
            if len(ticks) > 1:
                break
        return [(stride, ticks)]

    def tickStrings(self, values: list[float], *_: float) -> list[str]:
        def label(value: float) -> str:
            decade = math.floor(value + 1e-9)
            factor = round(10 ** (value - decade))
            return (
                f"{10**value:g}" if -3 <= decade < 4 else f"{factor}×" * (factor > 1) + quantities.power_of_ten(decade)
            )

        return [label(value) for value in values]


class LogChart(QWidget):
    """A plot with logarithmic axes, a title above it, and a line below it for the unit of x and the key."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.theme = LIGHT
        self.curves: list[pg.PlotCurveItem] = []
        self._axes = {side: DecadeAxis(side, maxTickLength=3) for side in ("left", "bottom")}
        self._axes["left"].setWidth(self.fontMetrics().horizontalAdvance("2×10⁻²²") + 8)
        self.title, self._key = plain_label(), plain_label()
        self.title.setIndent(8)
        self._key.setTextFormat(Qt.RichText)
        self._key.setAlignment(Qt.AlignCenter)
        self.plot = pg.PlotWidget(axisItems=self._axes, enableMenu=False)
        self.plot.hideButtons()
        self.plot.setMouseEnabled(False, False)
        self.plot.disableAutoRange()
        self.plot.setAcceptDrops(False)
        self.plot.setMinimumSize(160, 90)
        self.plot.getPlotItem().layout.setContentsMargins(0, 4, 12, 0)
        self.setAccessibleName(name)
        self.setBackgroundRole(QPalette.Base)
        self.setAutoFillBackground(True)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 3, 0, 3)
        layout.setSpacing(0)
        for part in (self.title, self.plot, self._key):
            layout.addWidget(part)

    def set_theme(self, theme: Theme) -> None:
        self.theme = theme
        self.plot.setBackground(theme.colour("paper"))
        for axis in self._axes.values():
            colour_axis(axis, theme)

    def _describe(self, title: str, key: dict[str, str], unit: str) -> None:
        entries = (f'<b style="color:{self.theme.colour(role).name()}">━</b> {name}' for role, name in key.items())
        self.title.setText(title)
        self._key.setText("&nbsp;&nbsp; ".join([unit, *entries]))

    def _draw(self, lines: list[tuple[Doubles, Doubles, object]]) -> None:
        while len(self.curves) < len(lines):
            self.curves.append(pg.PlotCurveItem(antialias=True, connect="finite"))
            self.plot.addItem(self.curves[-1])
        for curve in self.curves[len(lines) :]:
            curve.clear()
        for curve, (x, y, pen) in zip(self.curves, lines, strict=False):
            curve.setData(_logarithm(x), _logarithm(y), pen=pen, antialias=True, connect="finite")
        for axis in self._axes.values():
            axis.setStyle(showValues=bool(lines))


class SpectrumChart(LogChart):
    def __init__(self) -> None:
        super().__init__("Spectra")

    def display(self, spectra: Spectra | None) -> None:
        curves = spectra.curves if spectra else {}
        if not spectra or not curves or np.isnan(_logarithm(curves["raw"][1])).all():
            self._draw([])
            return self._describe("Spectrum" + ": too few varying samples in view" * bool(spectra), {}, "")
        pens = {role: pg.mkPen(self.theme.colour(role)) for role in curves} | {
            "raw": pg.mkPen(self.theme.colour("faint")),
            "model": pg.mkPen(self.theme.colour("model"), width=2, style=Qt.DashLine),
        }
        frequencies, raw = curves["raw"]
        if "model" in curves:  # it is resampled, since its lowest frequency may be 0, which has no logarithm
            ends = np.geomspace(frequencies[0], frequencies[-1], 100)
            curves = curves | {"model": (ends, np.interp(ends, *curves["model"]))}
        self._draw([(*curve, pens[role]) for role, curve in curves.items()])
        levels = _logarithm(np.concatenate([raw, curves.get("model", curves["raw"])[1]]))
        lowest = np.nanmin(_logarithm(np.concatenate([values for _, values in curves.values()])))
        bottom = max(np.nanquantile(levels, FLOOR_QUANTILE) - DECADES_BELOW_RAW, lowest - SPECTRUM_MARGIN)
        shown = bottom, np.nanmax(levels) + SPECTRUM_MARGIN
        self.plot.setRange(xRange=_logarithm(frequencies[[0, -1]]), yRange=shown, padding=0)
        per = quantities.frequency_unit(spectra.track.clock.timeline)
        unit = f"{spectra.track.channel.units or ''} per √{per if per == 'Hz' else f'({per})'}".strip()
        key = {
            "faint" if role == "raw" else role: {"model": "noise", "comparison": "filter"}.get(role, role)
            for role in curves
        }
        self._describe(f"Spectrum ({unit})" + ", from parts of the view" * spectra.sampled, key, per)


class GcvChart(LogChart):
    def __init__(self) -> None:
        super().__init__("GCV curves")
        self.choice = pg.InfiniteLine()
        self.plot.addItem(self.choice, ignoreBounds=True)

    def display(self, network: GcvWindow | None) -> None:
        self.choice.hide()
        if not (network and network.track.fit and any(curve.scores.any() for curve in network.inspection.curves)):
            self._draw([])
            return self._describe("GCV score: nothing is fitted here", {}, "")
        found = network.inspection
        chosen = min(found.curves, key=lambda curve: abs(curve.width - found.width))
        lines = [(curve.lams, curve.scores, pg.mkPen(self.theme.colour("raw"))) for curve in found.curves]
        self._draw([*lines, (chosen.lams, chosen.scores, pg.mkPen(self.theme.colour("model"), width=2))])
        lams, scores = _logarithm(np.append(chosen.lams, found.lam)), _logarithm(chosen.scores)
        if np.isfinite(scores).any() and np.isfinite(lams).any():
            least = float(np.nanmin(scores))
            rise = float(np.clip(np.nanmax(scores) - least, LEAST_SCORE_RISE, MOST_SCORE_RISE))
            self.plot.setRange(
                xRange=(np.nanmin(lams), np.nanmax(lams)), yRange=(least - rise / 8, least + rise), padding=0.02
            )
        self.choice.setPen(pg.mkPen(self.theme.colour("ink"), style=Qt.DashLine))
        self.choice.setVisible(found.lam > 0)
        self.choice.setValue(math.log10(found.lam or 1))
        title = f"{CRITERIA[network.track.fit.settings.criterion]}: λ = {found.lam:.2g}, {len(found.centres)} centres"
        self._describe(title, {"model": f"width {found.width:.3g}", "raw": "other widths"}, "λ")


def _logarithm(values: Doubles) -> Doubles:
    return np.log10(np.where((values > 0) & (values < np.inf), values, np.nan))
