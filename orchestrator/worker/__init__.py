"""All that runs on a compute node."""
