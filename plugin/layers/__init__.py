"""Layers as inputs of jobs, and results as layers."""
