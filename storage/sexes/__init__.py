"""Sex chromosomes, and each sample's sex. docs/reference/sex-chromosomes.md explains the rules."""
