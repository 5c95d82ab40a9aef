"""What `hmm` does with a pedigree: the donors of a gamete are its parent's two haplotypes, and a jump is a crossover.

docs/development/families.md describes the method. `impute` puts the other modules to work, so start there.
"""
