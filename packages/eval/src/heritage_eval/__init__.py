"""Leak-free splits, dataset audits, metrics and blind expert review."""

from heritage_eval.blind.page import write_blind_review
from heritage_eval.comparison import ModelResult, compare_models
from heritage_eval.data.audit import audit_dataset
from heritage_eval.data.groups import find_groups
from heritage_eval.data.splits import LeakError, split_dataset
from heritage_eval.data.training_sets import TrainingSet, prepare_training
from heritage_eval.evaluating import EvaluationKeywords, evaluate_model
from heritage_eval.evaluation import Evaluation
from heritage_eval.hit_rate import score_hit_rates
from heritage_eval.metrics.box_files import score_box_file
from heritage_eval.metrics.boxes import BoxScores, score_boxes
from heritage_eval.metrics.classes import ClassScores, score_classes
from heritage_eval.metrics.intervals import Estimate, wilson
from heritage_eval.metrics.inventories import score_inventory
from heritage_eval.metrics.matching import judge_findings
from heritage_eval.metrics.paired import accuracy_difference
from heritage_eval.metrics.predictions import score_class_file
from heritage_eval.training_report import training_report

__version__ = "0.1.0"

__all__ = [
    "BoxScores",
    "ClassScores",
    "Estimate",
    "Evaluation",
    "EvaluationKeywords",
    "LeakError",
    "ModelResult",
    "TrainingSet",
    "accuracy_difference",
    "audit_dataset",
    "compare_models",
    "evaluate_model",
    "find_groups",
    "judge_findings",
    "prepare_training",
    "score_box_file",
    "score_boxes",
    "score_class_file",
    "score_classes",
    "score_hit_rates",
    "score_inventory",
    "split_dataset",
    "training_report",
    "wilson",
    "write_blind_review",
]
