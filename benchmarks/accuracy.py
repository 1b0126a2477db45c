"""Print the accuracy tables. A gain is a peer's mean squared error over ours, averaged geometrically over cases."""

import argparse
import json
from pathlib import Path

import cases
import held_out
import numpy as np
import peers
import published

import measdenoise as md


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def summarise(suite, known, method):
    """One row of the table. `known` holds the peers' errors by case."""
    gains, covered = [], []
    for name, truth, y in suite:
        result = md.denoise(y, method=method, std=True)
        error = np.mean((result.values - truth) ** 2)
        gains.append({peer: theirs / error for peer, theirs in known[name].items()})
        covered.append(np.mean(np.abs(result.values - truth) < 1.96 * result.std))
    by_peer = {peer: geometric_mean([row[peer] for row in gains]) for peer in gains[0]}
    over_best = [min(row.values()) for row in gains]
    figures = (
        min(gain for peer, gain in by_peer.items() if peer != "savgol_tuned"),
        geometric_mean(over_best),
        by_peer["gcv_spline"],
        by_peer["savgol_tuned"],
        min(over_best),
        min(row["raw"] for row in gains),
    )
    return " | ".join(f"{figure:.2f}" for figure in figures) + f" | {np.mean(covered):.0%}, {min(covered):.0%}"


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, help="a JSON file that keeps the peers' errors, which take minutes")
    options = parser.parse_args(arguments)
    store = json.loads(options.cache.read_text()) if options.cache and options.cache.exists() else {}
    known = store.setdefault(str(options.seed), {})
    suites = {
        name: list(cases.combine(*parts, options.seed)) for name, parts in (cases.SUITES | held_out.SUITES).items()
    }
    for name, truth, y in (case for suite in suites.values() for case in suite):
        peers.add_errors(truth, y, known.setdefault(name, {}))
    if options.cache:
        options.cache.write_text(json.dumps(store))
    for method in ("adaptive", "gcv"):
        print(
            f"\n| `{method}` | Best automatic | Best per case | GCV spline | Tuned SG | Worst case | Over raw | Cover |"
        )
        print("|---" * 8 + "|")
        for name, suite in suites.items():
            if suite:
                print(f"| {name} | {summarise(suite, known, method)} |")
        gains = published.gains(lambda y, method=method: md.denoise(y, method=method).values, options.seed)
        print(f"\nAgainst the published study: {geometric_mean(list(gains)):.2f}")


if __name__ == "__main__":
    main()
