"""Arrays in, pixels or text out."""
