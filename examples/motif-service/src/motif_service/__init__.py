"""A small web service that finds components and motifs in an uploaded photo."""
