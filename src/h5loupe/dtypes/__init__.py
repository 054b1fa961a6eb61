"""Stored types and their mappings. No I/O."""
