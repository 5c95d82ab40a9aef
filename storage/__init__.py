"""What is on disk. It names no study, score or mask."""
