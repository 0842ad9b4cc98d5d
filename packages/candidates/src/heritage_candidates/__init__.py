"""Fast SAM region proposals and spatial-prior filtering."""
