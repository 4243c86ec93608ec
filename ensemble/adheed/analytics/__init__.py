"""What is kept of each exposure, and what is computed from that."""
