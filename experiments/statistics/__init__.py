"""From replicates to decisions: means, intervals, paired comparisons and races."""
