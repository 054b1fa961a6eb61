"""The explorer's controls and painters."""
