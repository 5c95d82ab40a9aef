"""The formats in which imputed genotypes are written."""
