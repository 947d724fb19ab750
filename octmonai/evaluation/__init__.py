"""Scores, figures and reports."""

from octmonai.evaluation.evaluator import RestorationEvaluator
from octmonai.evaluation.plan import Plan, plan_evaluation
from octmonai.evaluation.report import evaluate

__all__ = ["Plan", "RestorationEvaluator", "evaluate", "plan_evaluation"]
