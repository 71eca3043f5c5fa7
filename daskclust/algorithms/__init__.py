"""Steps that several methods share, on weighted rows in memory."""
