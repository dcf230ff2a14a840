"""Sorting faces into people: the algorithms, the task, and the command."""
