"""What studies, masks and algorithms promise each other and the runner."""
