"""Results stores: what became of each task of a campaign."""
