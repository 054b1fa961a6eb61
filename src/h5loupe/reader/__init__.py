"""Files, their versions, and the way from a selection to its values."""
