"""Imputing a user's real genotypes as a campaign's scenario did its masked ones."""
