"""Matching the markers and alleles of one set of genotypes with those of another."""
