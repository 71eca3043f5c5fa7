"""Storage access, the readers of inputs and the writers of results."""
