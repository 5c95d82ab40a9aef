"""What `hmm` does with read counts: the same donors and jumps, with a likelihood in place of each call.

docs/development/reads.md describes the method. `impute` puts the other modules to work, so start there.
"""
