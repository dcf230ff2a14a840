"""The report's HTML page: its findings, listings and explorer."""
