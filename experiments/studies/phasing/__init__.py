"""Phasing: hide which haplotype carries each allele, and score the haplotypes that come back."""
