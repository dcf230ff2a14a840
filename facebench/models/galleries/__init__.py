"""Galleries: people who are named by their templates, without any fitting."""
