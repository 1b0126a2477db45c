"""One page that needs no network and runs no script. Every text from a file is escaped here or in `plots`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

from measdenoise import __version__
from measdenoise.batch.outcome import Outcome

MOST_PLOTS = 5000
GENERATOR = '<meta name="generator" content="measdenoise">'

_HEAD = f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">{GENERATOR}
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>measdenoise report</title>
"""
_STYLE = """<style>
:root { color-scheme: light dark; --ink: #1c2127; --quiet: #59636e; --line: #d0d5db; --paper: #fff;
  --raw: #aab1b9; --denoised: #0066b8; --residual: #d57a00; --alarm: #b3261e }
@media (prefers-color-scheme: dark) { :root { --ink: #e4e8ec; --quiet: #9aa5b1; --line: #3a424b; --paper: #15181c;
  --raw: #69727c; --denoised: #56b4e9; --residual: #e69f00; --alarm: #ff8a80 } }
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper);
  max-width: 1500px; margin: auto; padding: 16px 24px; overflow-wrap: anywhere }
h1 { font-size: 24px; margin-bottom: 4px } h2 { font-size: 19px; margin: 28px 0 8px } h3 { font-size: 16px; margin: 0 }
p { margin: 2px 0; color: var(--quiet) } ul { margin: 4px 0; padding-left: 20px; color: var(--alarm) }
section { border-top: 1px solid var(--line); padding: 12px 0; break-inside: avoid;
  content-visibility: auto; contain-intrinsic-size: auto 270px }
.plots { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(340px, 100%), 1fr)); gap: 8px }
svg path { fill: none; stroke-width: 2.5; stroke-linejoin: round; stroke-linecap: round }
svg text { font-size: 23px; fill: var(--quiet) } svg .t { font-size: 25px; fill: var(--ink) }
.m { text-anchor: middle } .e { text-anchor: end } .frame { stroke: var(--line) }
.raw { stroke: var(--raw) } .denoised { stroke: var(--denoised) } .residual { stroke: var(--residual) }
.key { display: inline-block; width: 22px; height: 4px; margin: 0 6px 3px 14px } .key:first-child { margin-left: 0 }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: 4px 16px 4px 0; border-top: 1px solid var(--line) }
td:first-child { min-width: 14em }
</style></head><body>
"""


@dataclass
class Panel:
    """One channel. `plots` is SVG, or empty beyond `MOST_PLOTS`; the rest is plain text."""

    file: str
    name: str
    figures: str
    doubts: list[str]
    weight: float
    plots: str


def limit_plots(panels: list[Panel], now: bool = False) -> None:
    """Bound memory and the page's size: only the most doubtful channels keep their plots."""
    if now or len(panels) % MOST_PLOTS == 0:
        for panel in sorted(panels, key=lambda panel: -panel.weight)[MOST_PLOTS:]:
            panel.plots = ""


class Report:
    def __init__(self) -> None:
        self._statuses: Counter[str] = Counter()
        self._problems: list[tuple[str, str, str]] = []
        self._panels: list[Panel] = []

    def add(self, outcome: Outcome, panels: list[Panel]) -> None:
        self._statuses[outcome.status] += 1
        if outcome.status == "failed":
            self._problems.append((str(outcome.file), "the whole file", outcome.message or ""))
        self._problems += [(str(outcome.file), failure["name"], failure["reason"]) for failure in outcome.failures]
        for panel in panels:
            self._panels.append(panel)
            limit_plots(self._panels)

    def html(self) -> Iterator[str]:
        limit_plots(self._panels, now=True)
        panels = sorted(self._panels, key=lambda panel: -panel.weight)
        doubtful = sum(bool(panel.doubts) for panel in panels)
        files = ", ".join(f"{count:,} {status}" for status, count in self._statuses.items())
        keys = (f'<span class="key" style="background: var(--{n})"></span>{n}' for n in ("raw", "denoised", "residual"))
        yield f"{_HEAD}{_STYLE}<h1>measdenoise {__version__} report</h1>"
        yield f"<p>Files: {files}. Doubtful channels: {doubtful:,} of {len(panels):,}.</p>"
        yield f"<p>{''.join(keys)}. The residual is raw minus denoised, and should look like noise.</p>\n"
        yield from _table("Failures", ("File", "Channel", "Cause"), self._problems)
        for heading, part in (("Doubtful channels", panels[:doubtful]), ("Other channels", panels[doubtful:])):
            if drawn := [panel for panel in part if panel.plots]:
                yield f"<h2>{heading}</h2>\n"
                yield from map(_section, drawn)
        rest = [(each.file, each.name, " ".join([each.figures, *each.doubts])) for each in panels if not each.plots]
        yield from _table(f"Beyond the limit of {MOST_PLOTS:,} plots", ("File", "Channel", "Figures"), rest)
        yield "</body></html>\n"


def _section(panel: Panel) -> str:
    doubts = f"<ul>{''.join(f'<li>{escape(doubt)}</li>' for doubt in panel.doubts)}</ul>" if panel.doubts else ""
    about = f"<h3>{escape(panel.name)}</h3><p>{escape(panel.file)} · {escape(panel.figures)}</p>"
    return f'<section>{about}{doubts}<div class="plots">{panel.plots}</div></section>\n'


def _table(heading: str, columns: tuple[str, ...], rows: list[tuple[str, str, str]]) -> Iterator[str]:
    if rows:
        yield f"<h2>{heading}</h2><table><tr>{''.join(f'<th>{column}</th>' for column in columns)}</tr>\n"
        yield from (f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>\n" for row in rows)
        yield "</table>\n"
