"""Face detection: reading boxes, matching them, and average precision."""
