"""A file's channels as a tree in which no branch is too long to show at once."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

import measdenoise as md

PAGE = 100  # the most children of one node


@dataclass(eq=False)
class Node:
    label: str
    channel: md.Channel | None = None
    note: str = ""
    children: list[Node] = field(default_factory=list)


@dataclass(frozen=True)
class Entry:
    """An item of a file's listing.

    Attributes:
        channel: The channel to plot, or None if the dataset cannot be plotted.
        note: Why the dataset is not denoised by default. It is empty for a measurement.
    """

    name: str
    channel: md.Channel | None
    note: str = ""


def outline(entries: Iterable[Entry], search: str = "") -> list[Node]:
    """Arrange the entries whose name, unit and label hold every word of `search` as a tree, measurements first."""
    words = search.casefold().split()
    measurements, others = Node(""), Node("Other datasets", note="Not denoised unless you choose them")
    branches: dict[tuple[bool, str], Node] = {}
    for entry in entries:
        facts = (entry.channel.units, entry.channel.label) if entry.channel else ()
        text = " ".join(filter(None, (entry.name, *facts))).casefold()
        if not all(word in text for word in words):
            continue
        parent = others if entry.note else measurements
        path = ""
        *groups, label = entry.name.split("/")
        for group in groups:
            path += f"/{group}"
            key = bool(entry.note), path
            if key not in branches:
                branches[key] = Node(group)
                parent.children.append(branches[key])
            parent = branches[key]
        parent.children.append(Node(label, entry.channel, entry.note))
    others.children = _tidied(others.children)
    return _tidied(measurements.children) + [others] * bool(others.children)


def path_to(nodes: list[Node], channel: md.Channel) -> list[Node]:
    """Return the nodes from the top of the tree down to a channel's own, or none if it is not in the tree."""
    for node in nodes:
        if node.channel and node.channel.column == channel.column and node.channel == channel:
            return [node]
        if node.children and (rest := path_to(node.children, channel)):
            return [node, *rest]
    return []


def _tidied(nodes: list[Node]) -> list[Node]:
    """Merge each group that holds only one thing with that thing, and cut long lists into pages."""
    for node in nodes:
        while len(node.children) == 1:
            (only,) = node.children
            node.label, node.channel, node.note = f"{node.label}/{only.label}", only.channel, only.note
            node.children = only.children
        node.children = _tidied(node.children)
    while len(nodes) > PAGE:
        pages = [nodes[at : at + PAGE] for at in range(0, len(nodes), PAGE)]
        nodes = [
            Node(f"{page[0].label.split(' … ')[0]} … {page[-1].label.split(' … ')[-1]}", children=page)
            for page in pages
        ]
    return nodes
