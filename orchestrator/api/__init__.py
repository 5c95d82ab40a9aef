"""What users call in Python. The command line is a thin layer over it."""
