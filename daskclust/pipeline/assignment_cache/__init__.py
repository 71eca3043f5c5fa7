"""The assignment cache, which replaces the second read if the groups are well separated."""
