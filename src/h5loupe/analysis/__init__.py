"""Statistics, histograms and the audit, streamed block by block."""
