"""One page that needs no network and runs no script. Every text from a file is escaped here or in `plots`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from html import escape

from measdenoise.batch.outcome import Outcome
from measdenoise.version import __version__

MOST_PLOTS = 5000
GENERATOR = '<meta name="generator" content="measdenoise">'

_GROUPS = ("Doubtful channels", "Little removed", "Other channels")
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
td:first-child { min-width: 14em } td:not(:first-child, :last-child), th { overflow-wrap: normal }
a { color: var(--denoised) } a.doubtful { color: var(--alarm); font-weight: bold } .verdict { color: var(--ink) }
</style></head><body>
"""


@dataclass(eq=False)
class Panel:
    """The part of the page about one channel. `plots` is SVG, or empty beyond `MOST_PLOTS`; other texts are plain."""

    file: str
    name: str
    figures: str
    verdict: str
    little_removed: bool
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
        self._files: list[tuple[str, str, list[Panel]]] = []
        self._problems: list[tuple[str, str, str]] = []
        self._panels: list[Panel] = []

    def add(self, outcome: Outcome, panels: list[Panel]) -> None:
        self._files.append((str(outcome.file), outcome.status, panels))
        if outcome.status == "failed":
            self._problems.append((str(outcome.file), "the whole file", outcome.message or ""))
        self._problems += [(str(outcome.file), failure["name"], failure["reason"]) for failure in outcome.failures]
        for panel in panels:
            self._panels.append(panel)
            limit_plots(self._panels)

    def html(self) -> Iterator[str]:
        limit_plots(self._panels, now=True)
        panels = sorted(self._panels, key=lambda panel: -panel.weight)
        anchors = {panel: f"c{number}" for number, panel in enumerate(panels)}
        statuses = Counter(status for _, status, _ in self._files)
        files = ", ".join(f"{count:,} {status}" for status, count in statuses.items())
        keys = (f'<span class="key" style="background: var(--{n})"></span>{n}' for n in ("raw", "denoised", "residual"))
        yield f"{_HEAD}{_STYLE}<h1>measdenoise {__version__} report</h1>"
        yield f"<p>Files: {files}. Doubtful channels: {sum(bool(p.doubts) for p in panels):,} of {len(panels):,}.</p>"
        yield f"<p>{''.join(keys)}. The residual is raw minus denoised, and should look like noise.</p>\n"
        yield from _table("Files", ("File", "Status", *_GROUPS), [_file_row(*file, anchors) for file in self._files])
        yield from _table("Failures", ("File", "Channel", "Cause"), [map(escape, row) for row in self._problems])
        for group in _GROUPS:
            if drawn := [panel for panel in panels if panel.plots and _group(panel) == group]:
                yield f"<h2>{group}</h2>\n"
                yield from (_section(panel, anchors[panel]) for panel in drawn)
        rest = [_plain_row(panel, anchors[panel]) for panel in panels if not panel.plots]
        yield from _table(f"Beyond the limit of {MOST_PLOTS:,} plots", ("File", "Channel", "Figures"), rest)
        yield "</body></html>\n"


def _group(panel: Panel) -> str:
    return _GROUPS[0 if panel.doubts else 1 if panel.little_removed else 2]


def _file_row(file: str, status: str, panels: list[Panel], anchors: dict[Panel, str]) -> list[str]:
    """A file's row in the overview. Its name and each count link to the first channel that they concern."""
    ranked = sorted(panels, key=lambda panel: (_GROUPS.index(_group(panel)), -panel.weight))

    def link(text: str, to: list[Panel]) -> str:
        style = ' class="doubtful"' if to and to[0].doubts else ""
        return f'<a href="#{anchors[to[0]]}"{style}>{text}</a>' if to else text

    groups = ([panel for panel in ranked if _group(panel) == group] for group in _GROUPS)
    state = f'<a href="#Failures" class="doubtful">{status}</a>' if status in ("failed", "incomplete") else status
    return [link(escape(file), ranked), state, *(link(f"{len(own):,}" if own else "", own) for own in groups)]


def _section(panel: Panel, anchor: str) -> str:
    doubts = f"<ul>{''.join(f'<li>{escape(doubt)}</li>' for doubt in panel.doubts)}</ul>" if panel.doubts else ""
    about = f"<h3>{escape(panel.name)}</h3><p>{escape(panel.file)} · {escape(panel.figures)}</p>"
    verdict = f'<p class="verdict">{escape(panel.verdict)}</p>'
    return f'<section id="{anchor}">{about}{verdict}{doubts}<div class="plots">{panel.plots}</div></section>\n'


def _plain_row(panel: Panel, anchor: str) -> list[str]:
    figures = " ".join([f"{panel.figures}.", panel.verdict, *panel.doubts])
    return [f'<span id="{anchor}">{escape(panel.file)}</span>', escape(panel.name), escape(figures)]


def _table(heading: str, columns: tuple[str, ...], rows: Sequence[Iterable[str]]) -> Iterator[str]:
    """Yield a table. Its cells are HTML already, so they are not escaped."""
    if rows:
        yield f'<h2 id="{heading.split()[0]}">{heading}</h2><table>'
        yield f"<tr>{''.join(f'<th>{column}</th>' for column in columns)}</tr>\n"
        yield from (f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>\n" for row in rows)
        yield "</table>\n"
