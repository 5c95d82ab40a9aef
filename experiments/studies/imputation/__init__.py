"""Imputation: hide known calls, have each algorithm fill them in, and count the errors."""
