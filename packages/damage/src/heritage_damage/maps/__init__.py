"""Damage maps of whole photos: their cells, their pictures and their measurements."""
