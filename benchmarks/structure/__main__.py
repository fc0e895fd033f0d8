"""Print the tables of docs/structure.md: python -m benchmarks.structure PART [CASE ...]"""

import argparse
import os
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.structure import problems, speed, tables

Lines = Iterator[list[str]]


def accuracy(asked: argparse.Namespace) -> Lines:
    yield ["table", "regret", "with neighbours for coordinates"]
    cases, regrets = tables.cases(asked.shared), []
    for case in asked.cases or cases:
        regrets.append(tables.regret(asked.shared, case))
        areas = f"{tables.regret(asked.shared, case, areas=True):+.1%}" if cases[case]["neighbours"] else ""
        yield [case, f"{regrets[-1]:+.1%}", areas]
    yield ["mean", f"{np.mean(regrets):+.1%}", ""]


def coverage(asked: argparse.Namespace) -> Lines:
    yield ["structure", "family", "rows", "totals", "lifts"]
    for kind, family in product(asked.cases or problems.KINDS, problems.FAMILIES):
        shares = problems.coverage(kind, family, _seeds(asked), asked.rows)
        yield [kind, family, *(f"{share:.1%}" for share in shares)]


def absent(asked: argparse.Namespace) -> Lines:
    yield ["named, but not there", *problems.FAMILIES]
    for kind in asked.cases or problems.KINDS:
        costs = (problems.cost_if_absent(kind, each, _seeds(asked), asked.rows) for each in problems.FAMILIES)
        yield [kind, *(f"{cost:+.1%}" for cost in costs)]


def forecasts(asked: argparse.Namespace) -> Lines:
    from benchmarks.structure.forecasts import CASES, errors

    yield ["forecast", "error / best weighted average", "/ best shrunk weighted average"]
    for case in asked.cases or CASES:
        read, periods = CASES[case]
        found = errors(read(), periods)
        yield [case, *(f"{found['auto'] / found[each]:.3f}" for each in ("average", "shrunk average"))]


def peers(asked: argparse.Namespace) -> Lines:
    yield ["work", "seconds", "peer", "its seconds", "times faster", "goal", "error / peer's"]
    for case in asked.cases or speed.WORKS:
        work = speed.WORKS[case]
        (ours, _), theirs = work.ours(asked.scale), work.theirs(asked.scale)
        times = f"{ours.seconds:.3g}", work.peer_name, f"{theirs.seconds:.3g}"
        ratios = f"{theirs.seconds / ours.seconds:.1f}", f"{work.goal}", f"{ours.error / theirs.error:.3f}"
        yield [case, *times, *ratios]


def growth(asked: argparse.Namespace) -> Lines:
    yield ["work", "rows", "seconds", "more for intervals", "error"]
    for case, scale in product(asked.cases or speed.WORKS, (asked.scale, 10 * asked.scale)):
        work = speed.WORKS[case]
        run, more = work.ours(scale)
        yield [case, f"{work.rows * scale:,.0f}", f"{run.seconds:.3g}", f"{more:.3g}", f"{run.error:.4f}"]


def _seeds(asked: argparse.Namespace) -> range:
    return range(asked.first_seed, asked.first_seed + asked.draws)


def main() -> None:
    parts = {each.__name__: each for each in (accuracy, coverage, absent, forecasts, peers, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("cases", nargs="*", help="all of them, if none is named")
    parser.add_argument("--shared", type=Path, default=os.environ.get("SHRINKWISE_SHARED", "shared"))
    parser.add_argument("--draws", type=int, default=40, help="simulated tables of each kind and family")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--rows", type=int, default=400, help="of each simulated table")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows of the timed tables")
    asked = parser.parse_args()
    for number, line in enumerate(parts[asked.part](asked)):
        print(f"| {' | '.join(line)} |" + ("" if number else "\n|" + "---|" * len(line)), flush=True)


if __name__ == "__main__":
    main()
