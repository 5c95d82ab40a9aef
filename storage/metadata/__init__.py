"""The tables that go with genotypes: maps, facts about samples, and phenotypes."""
