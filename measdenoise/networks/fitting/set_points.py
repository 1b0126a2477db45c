"""Finding the inputs that repeat one set point, apart from a sensor's noise or a bath's drift."""

from __future__ import annotations

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from measdenoise.data.arraytypes import Floats, Indices

LINKED_POINTS = 2000  # linking takes time as the square of this; further points join the clusters that it finds
# A cluster's isolation is its distance from all other points over its RMS radius. If it is the only cluster it needs
# more, since any series that grows by decades has one loose cluster at its low end.
LEAST_ISOLATION, LONE_ISOLATION = 10, 100
# The logarithm of the isolation, averaged over the points, must exceed this. Random points on a line reach about 0.5.
BEYOND_CHANCE = 1.25


def set_point_of(points: Floats) -> Indices:
    """Return for each point the index of the first point in its cluster.

    If chance could explain the clusters, each point is a cluster of its own.
    """
    first, head = np.arange(len(points)), points[:LINKED_POINTS]
    clusters = _isolated_clusters(head)
    surprise = sum((len(members) - 1) * np.log(isolation) for members, _, isolation in clusters)
    if surprise < BEYOND_CHANCE * len(head) or (len(clusters) == 1 and clusters[0][2] < LONE_ISOLATION):
        return first
    reach = np.zeros(len(head))
    for members, gap, _ in clusters:
        first[members], reach[members] = min(members), gap / 4
    distance, nearest = KDTree(head).query(points[len(head) :])
    first[len(head) :] = np.where(distance < reach[nearest], first[nearest], first[len(head) :])
    return first


def _isolated_clusters(points: Floats) -> list[tuple[list[int], float, float]]:
    """Find the largest isolated clusters by single linkage. Each comes as its members, its gap and its isolation."""
    members = {index: [index] for index in range(len(points))}
    found: dict[int, list[tuple[list[int], float, float]]] = {index: [] for index in members}
    means, energies = list(points), [0.0] * len(points)
    for joined, (*pair, gap, size) in enumerate(linkage(pdist(points), "single").tolist(), len(points)):
        a, b = map(int, pair)
        for part in (a, b):
            radius = np.sqrt(energies[part] / len(members[part]))
            if 0 < LEAST_ISOLATION * radius < gap:
                found[part] = [(members[part], gap, gap / radius)]
        step = means[b] - means[a]
        share = len(members[b]) / size
        means.append(means[a] + share * step)
        energies.append(energies[a] + energies[b] + len(members[a]) * share * (step @ step))
        members[joined] = members.pop(a) + members.pop(b)
        found[joined] = found.pop(a) + found.pop(b)
    return found.popitem()[1]
