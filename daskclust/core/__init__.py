"""Options, errors and the shared types. Imports nothing heavier than NumPy."""
