"""Learning a map from strokes or masks, on features that are computed once for each photo."""
