"""Paired runs of controllers, their statistics, and reports."""

from trafficgym.evaluation.results import Evaluation, Result
from trafficgym.evaluation.run import evaluate

__all__ = ["Evaluation", "Result", "evaluate"]
