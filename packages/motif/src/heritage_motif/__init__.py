"""Recognise architectural components and decorative motifs in photos."""
