"""Leak-free splits, dataset audits, metrics and blind expert review."""
