"""Print the accuracy tables of docs/auto.md: python -m benchmarks.accuracy SHARED_FOLDER"""

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.accuracy import problems, safety, shared, worlds
from benchmarks.accuracy.scores import Score, draws_of, error, mean_regret, score

DRAWS = {500: 40, 20: 400}
TRAP_DRAWS = 200
Line = Iterable[str]


def show(heading: str, lines: Iterable[Line]) -> None:
    print(f"\n| {heading} |\n|{'---|' * (heading.count('|') + 1)}")
    for line in lines:
        print(f"| {' | '.join(line)} |", flush=True)


def regret_line(name: str, regrets: dict[str, float]) -> Line:
    worst = max(regrets, key=regrets.get)
    return (
        name,
        str(len(regrets)),
        f"{mean_regret(list(regrets.values())):+.1%}",
        f"{regrets[worst]:+.1%}",
        worst,
    )


def honesty(found: Score) -> list[str]:
    return [f"{found.coverage:.1%}", f"{found.width:.2f}", f"{found.risk / found.error:.2f}"]


def show_shared(folder: Path) -> None:
    real = shared.real_regrets(folder)
    scores, regrets = {}, {}
    for p, count in DRAWS.items():
        cases = shared.simulated(folder, p)
        scores[p] = {name: score(draws_of(problem, count)) for name, (problem, _) in cases.items()}
        regrets[p] = {name: scores[p][name].error / best - 1 for name, (_, best) in cases.items()}
    fixed = {
        name: error(
            [replace(draw, options={"sizes": "fixed"}) for draw in draws_of(problem, DRAWS[500])], "auto"
        )
        / best
        - 1
        for name, (problem, best) in shared.simulated(folder, 500).items()
    }
    lines = {
        "real": real,
        **{f"simulated, p = {p}": regrets[p] for p in DRAWS},
        'p = 500, `sizes="fixed"`': fixed,
    }
    show(
        "cases | number | mean regret | worst regret | worst case",
        [regret_line(*each) for each in lines.items()],
    )
    show(
        "problem | " + " | ".join(f"p = {p}: regret | coverage | width | risk / error" for p in DRAWS),
        (
            [name, *(cell for p in DRAWS for cell in (f"{regrets[p][name]:+.0%}", *honesty(scores[p][name])))]
            for name in regrets[min(DRAWS)]
        ),
    )
    for p in DRAWS:
        print(f"\nMean width at p = {p}: {np.mean([each.width for each in scores[p].values()]):.2f}")
    show("trap | error / raw | limit", trap_lines(folder))
    show("real table | regret", ((name, f"{regret:+.1%}") for name, regret in real.items()))


def trap_lines(folder: Path) -> Iterator[Line]:
    for name, (problem, limit) in shared.traps(folder).items():
        draws = draws_of(problem, TRAP_DRAWS)
        yield name.replace("_", " "), f"{error(draws, 'auto') / error(draws, 'naive'):.2f}", f"{limit:.2f}"


def own_lines() -> Iterator[Line]:
    for problem in (*problems.NORMAL, *problems.OTHER_FAMILIES):
        line = [problem.__name__.replace("_", " ")]
        for p, count in DRAWS.items():
            draws = draws_of(partial(problem, p=p), count // 2)
            found = score(draws)
            ratios = found.error / found.raw_error, found.error / error(draws, "ml")
            line += [*(f"{ratio:.2f}" for ratio in ratios), f"{found.coverage:.1%}"]
        yield line


def combine_lines() -> Iterator[Line]:
    for name, bias in problems.BIASES.items():
        draws = draws_of(partial(problems.combined, bias), TRAP_DRAWS)
        found = score(draws)
        ratios = found.error / found.raw_error, error(draws, "james-stein") / found.raw_error
        yield name, *(f"{ratio:.2f}" for ratio in ratios), f"{found.coverage:.1%}"


def show_worlds(folder: Path) -> None:
    found = worlds.verdict(folder, range(worlds.UNSEEN, worlds.UNSEEN + 400))
    show("on 400 worlds | ", ((name, f"{value:.3f}") for name, value in found.items()))
    show(
        "within limits | figures (limits)",
        ((str(is_within), figures) for is_within, figures in worlds.faults(folder)),
    )


def mechanism_lines() -> Iterator[Line]:
    for mechanism in safety.MECHANISMS:
        draws = draws_of(mechanism, 100)
        found = score(draws)
        ratios = found.error / found.raw_error, found.error / error(draws, "ml")
        yield (
            mechanism.__name__.replace("_", " "),
            *(f"{each:.2f}" for each in ratios),
            f"{found.coverage:.1%}",
        )


def safety_lines() -> Iterator[Line]:
    moves = np.array(list(map(safety.largest_move, safety.generators(500))))
    yield "tables in which one more row moves another by over its se", f"{np.mean(moves > 1):.1%}"
    combined, raw = np.mean(np.square(list(map(safety.forest_total_errors, safety.generators(500)))), axis=0)
    yield (
        "root mean squared error of a forest's total, over the raw total's",
        f"{(combined / raw) ** 0.5:.2f}",
    )
    yield "next seasons covered, batters with up to 30 at-bats", f"{safety.batting_coverage(None):.1%}"
    for name, finding in safety.FALSE_FINDINGS.items():
        yield f"false findings: {name}", f"{safety.false_share(finding, 200):.1%}"


def show_own(folder: Path | None) -> None:
    show("mechanism | / raw | / ml | coverage", mechanism_lines())
    show("check | found", safety_lines())
    show("problem | " + " | ".join(f"p = {p}: / raw | / ml | coverage" for p in DRAWS), own_lines())
    show("bias, p = 25 | auto / raw | james-stein / raw | coverage", combine_lines())


def main() -> None:
    tables = {"worlds": show_worlds, "regret": show_shared, "own": show_own}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, nargs="?", help="the folder that holds data/ and worlds.py")
    parser.add_argument("--only", choices=tables)
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else tables if arguments.shared else ["own"]:
        tables[name](arguments.shared)


if __name__ == "__main__":
    main()
