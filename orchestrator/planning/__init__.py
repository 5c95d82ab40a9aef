"""From a campaign to its plan: populations, scenarios, checks and keys."""
