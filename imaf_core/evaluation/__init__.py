"""Scoring maps of change against labels."""
