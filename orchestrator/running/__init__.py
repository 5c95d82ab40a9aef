"""The driver: it hands a plan's tasks to a cluster, and keeps the books."""
