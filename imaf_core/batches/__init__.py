"""Many pairs in one run."""
