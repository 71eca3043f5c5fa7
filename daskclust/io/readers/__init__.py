"""Open any supported input as a `Source`. The entry point is `open.open_source`."""
