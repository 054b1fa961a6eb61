"""The objects that users hold, and the verbs."""
