"""Journeys in a real browser. Being a package bounds the life of their fixtures."""
