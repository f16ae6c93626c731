"""What an analyst hands on: figures by zone, and a report."""
