"""Genomic prediction: hide phenotypes by fold, and predict them from the markers."""
