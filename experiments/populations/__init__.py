"""Making and describing populations: simulation, filters, trios, groups and LD."""
