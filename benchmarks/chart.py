"""Draws the README's animation and chart: python -m benchmarks.chart"""

import trafficgym
from trafficgym.cli import main
from trafficgym.view.charts import save
from trafficgym.view.report import comparison_chart

CONTROLLERS = [
    "pretrained",
    "plan",
    "cycle",
    "webster",
    "actuated",
    "sotl",
    "max-pressure",
    "advanced-mp",
    "max-queue",
    "optimised",
]

ANIMATION = (
    "render intersection -c cycle -c pretrained --seconds 60 --size 440 330 --span 130"
    " --out docs/images/intersection.gif"
)

if __name__ == "__main__":
    result = trafficgym.evaluate("grid-3x3", CONTROLLERS, seeds=10, tune=True)
    print(result)
    save(comparison_chart(result), "docs/images/comparison.png")
    main(ANIMATION.split())  # last, since it exits
