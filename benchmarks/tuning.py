"""Holds the default table's strongest baseline against a wider search.

    python -m benchmarks.tuning SCENARIO ...

The wider search tries every setting and decision interval that tuning knows, and those halfway
between, on the first seed of the table. It then plays its best thirty on all the table's seeds, so
it is chosen on the very traffic that it is judged on.
"""

import sys
from itertools import pairwise
from pathlib import Path

import trafficgym
from trafficgym.control import CONTROLLERS


def candidates() -> list[str]:
    return [
        f"{name}:{setting:g}@{decision}"
        for name, kind in CONTROLLERS.items()
        for setting in (*kind.settings, *((a + b) / 2 for a, b in pairwise(kind.settings)))
        for decision in kind.decisions
    ]


def main() -> None:
    print("| Scenario | Default table | Wider search | Gap |\n|---|---|---|---|")
    for source in sys.argv[1:]:
        scenario = trafficgym.load(source)
        table = trafficgym.evaluate(scenario, quiet=True).summary()[0]
        screened = trafficgym.evaluate(scenario, candidates(), seeds=1).summary()[:30]
        wider = trafficgym.evaluate(scenario, [row.controller for row in screened]).summary()[0]
        cells = [f"{row.delay.mean:.1f} (`{row.controller}`)" for row in (table, wider)]
        gap = table.delay.mean / wider.delay.mean - 1
        print(
            f"| {Path(source).parent.name or source} | {' | '.join(cells)} | {gap:+.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
