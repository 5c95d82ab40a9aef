"""Methods that estimate haplotypes and their frequencies in short regions."""
