"""Leak-free splits, dataset audits, metrics and blind expert review."""

from heritage_eval.audit import Audit, audit_dataset
from heritage_eval.blind import write_blind_review
from heritage_eval.boxes import BoxScores, score_boxes
from heritage_eval.classes import ClassScores, score_classes
from heritage_eval.groups import Grouping, Leak, find_groups
from heritage_eval.hit_rate import HitRates, score_hit_rates
from heritage_eval.intervals import Estimate, wald, wilson
from heritage_eval.inventories import InventoryScores, judge_findings, score_inventory
from heritage_eval.paired import accuracy_difference
from heritage_eval.predictions import score_box_file, score_class_file
from heritage_eval.runs import Comparison, TrainingRun
from heritage_eval.splits import LeakError, Split, split_dataset
from heritage_eval.training_sets import TrainingSet, prepare_training

__all__ = [
    "Audit",
    "BoxScores",
    "ClassScores",
    "Comparison",
    "Estimate",
    "Grouping",
    "HitRates",
    "InventoryScores",
    "Leak",
    "LeakError",
    "Split",
    "TrainingRun",
    "TrainingSet",
    "accuracy_difference",
    "audit_dataset",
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
    "wald",
    "wilson",
    "write_blind_review",
]
