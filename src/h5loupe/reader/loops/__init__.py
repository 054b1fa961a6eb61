"""Small reads that come again and again, planned once for each version of a file."""
