"""Detecting and cropping the face in whole photos, the same way for a run and for its model."""
