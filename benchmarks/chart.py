"""Draws the README's chart: python -m benchmarks.chart"""

import trafficgym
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
]

if __name__ == "__main__":
    result = trafficgym.evaluate("grid-3x3", CONTROLLERS, seeds=10, tune=True)
    print(result)
    save(comparison_chart(result), "docs/images/comparison.png")
