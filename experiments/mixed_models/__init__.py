"""Mixed models for field trials and genomic relationships: REML, the two stages and kinship."""
