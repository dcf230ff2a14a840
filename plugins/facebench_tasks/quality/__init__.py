"""Ranking measures of image quality by the errors that they help a recogniser to avoid."""
