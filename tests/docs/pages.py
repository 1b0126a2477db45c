"""The examples of the README and the manual, as they stand on the pages."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LIKE_CODE = re.compile(r"\$ |measdenoise \w|pip |python |import |.*\bmd\.\w+\(")


@dataclass(frozen=True)
class Example:
    """`shown` is the output that the page gives for Python code, in a plain block right below it."""

    line: int
    language: str
    text: str
    shown: str | None = None


def examples(markdown):
    found, before = [], None
    for token in MarkdownIt().parse(markdown):
        if is_example(token):
            if before == "python" and not token.info and not LIKE_CODE.match(token.content):
                found[-1] = replace(found[-1], shown=token.content)
            else:
                found.append(Example(token.map[0] + 1, token.info, token.content))
        before = token.info
    return found


def is_example(token):
    """Formulas and drawings are indented, or fenced as `text` or `mermaid`. Every other block is an example."""
    if token.type == "code_block" or token.info in ("text", "mermaid"):
        return LIKE_CODE.match(token.content)
    return token.type == "fence"


def assert_shown(printed, shown):
    """Spacing may differ, and so may a number by 1% or by one in its last decimal, as on another processor."""
    actual, expected = (re.split(r"(\d+(?:\.\d+)?)", " ".join(text.split())) for text in (printed, shown))
    alike = actual[::2] == expected[::2] and all(
        abs(float(a) - float(b)) <= max(0.01 * float(b), 1.01 * 0.1 ** len(b.partition(".")[2]) * ("." in b))
        for a, b in zip(actual[1::2], expected[1::2], strict=True)
    )
    assert alike, f"the page shows\n{shown}\nbut it prints\n{printed}"
