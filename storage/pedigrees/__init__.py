"""Who descends from whom: reading pedigrees, and holding them against the genotypes."""
