"""Small plots as inline SVG."""

from __future__ import annotations

import math
from collections.abc import Sequence
from html import escape

import numpy as np

from measdenoise.data.arraytypes import Doubles

# Curves are drawn in whole units, at twice the resolution of a screen, which keeps their paths short.
WIDTH, HEIGHT = 900, 380
LEFT, RIGHT, TOP, BOTTOM = 150, 885, 50, 300
MOST_DIGITS = 12

Curve = tuple[str, Doubles, Doubles]  # its CSS class; x from 0 to 1; y


def plot(title: str, curves: Sequence[Curve], x_ticks: Sequence[str], x_label: str, logarithmic: bool = False) -> str:
    """Draw curves as SVG, with `x_ticks` spread evenly. If `logarithmic`, y is already a logarithm."""
    known = np.concatenate([y[np.isfinite(y)] for _, _, y in curves])
    parts = [f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img"><title>{escape(title)}</title>']
    parts.append(_text(LEFT, TOP - 16, "t", title))
    parts.append(f'<path class="frame" d="M{LEFT} {TOP}H{RIGHT}V{BOTTOM}H{LEFT}z"/>')
    if not known.size:
        return "".join([*parts, _text((LEFT + RIGHT) // 2, (TOP + BOTTOM) // 2, "m", "nothing to draw"), "</svg>"])
    low, high = float(known.min()) / 2, float(known.max()) / 2  # halved, so that their difference cannot overflow
    if low == high:
        low, high = low - (abs(low) / 10 or 0.5), high + (abs(high) / 10 or 0.5)
    levels = [2 * low, low + high, 2 * high]
    labels = [f"{10 ** min(level, 300):.2g}" for level in levels] if logarithmic else distinct_labels(levels)
    for label, y in zip(labels, np.linspace(BOTTOM, TOP + 16, 3).tolist(), strict=True):
        parts.append(_text(LEFT - 10, round(y), "e", label))
    for label, x, anchor in zip(x_ticks, np.linspace(LEFT, RIGHT, 3).tolist(), "sme", strict=True):
        parts.append(_text(round(x), BOTTOM + 30, anchor, label))
    parts.append(_text((LEFT + RIGHT) // 2, BOTTOM + 64, "m", x_label))
    for name, x_shares, heights in curves:
        down = (heights / 2 - low) / (high - low) * (TOP - BOTTOM) + BOTTOM
        parts.append(f'<path class="{name}" d="{_path(LEFT + x_shares * (RIGHT - LEFT), down)}"/>')
    return "".join([*parts, "</svg>"])


def envelope(name: str, low: Doubles, high: Doubles) -> Curve:
    """A line through both extremes of every bin, so that a spike of one sample shows."""
    falling = np.diff(low, append=low[-1]) < 0
    pairs = np.where(falling, [high, low], [low, high]).T
    return name, np.repeat(np.linspace(0, 1, len(low)), 2), pairs.ravel()


def distinct_labels(numbers: Sequence[float]) -> list[str]:
    """Format numbers with enough digits to tell 10 MHz + 1 mHz from 10 MHz."""
    size, spread = max(map(abs, numbers)), max(numbers) / 2 - min(numbers) / 2
    extra = round(math.log10(size / spread / 2)) if 0 < spread < math.inf else 0
    digits = min(3 + max(extra, 0), MOST_DIGITS)
    return [f"{number:.0f}" if 1e3 <= size < 1e7 and spread > 10 else f"{number:.{digits}g}" for number in numbers]


def _text(x: int, y: int, style: str, text: str) -> str:
    squeeze = f' textLength="{LEFT - 12}" lengthAdjust="spacingAndGlyphs"' if x < LEFT and len(text) > 10 else ""
    return f'<text x="{x}" y="{y}" class="{style}"{squeeze}>{escape(text)}</text>'


def _path(x: Doubles, y: Doubles) -> str:
    """An SVG path through the points, broken wherever y is not finite."""
    known = np.flatnonzero(np.isfinite(y))
    pieces = []
    for run in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1) if known.size else ():
        points = np.rint([x[run], y[run]]).astype(int).T
        steps = np.diff(points, axis=0)
        moves = " ".join(map(str, steps[steps.any(axis=1)].ravel().tolist())) or "0 0"
        pieces.append(f"M{points[0, 0]} {points[0, 1]}l{moves.replace(' -', '-')}")
    return "".join(pieces)
