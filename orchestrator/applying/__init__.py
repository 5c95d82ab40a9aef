"""`apply` and `impute`: from the files of a user's targets to the imputed ones."""
