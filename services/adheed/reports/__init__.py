"""What analysts are told."""
