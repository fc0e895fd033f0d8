"""Print the accuracy tables of docs/auto.md: python -m benchmarks.accuracy SHARED_FOLDER"""

import argparse
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.accuracy import problems, shared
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
    show(
        "cases | number | mean regret | worst regret | worst case",
        [regret_line("real", real), *(regret_line(f"simulated, p = {p}", regrets[p]) for p in DRAWS)],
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, nargs="?", help="the folder that holds data/ and scenarios.py")
    if folder := parser.parse_args().shared:
        show_shared(folder)
    show("problem | " + " | ".join(f"p = {p}: / raw | / ml | coverage" for p in DRAWS), own_lines())
    show("bias, p = 25 | auto / raw | james-stein / raw | coverage", combine_lines())


if __name__ == "__main__":
    main()
