"""Tracking and naming the faces in video, and training the models for it."""
