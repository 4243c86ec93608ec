"""The stored rows, and the stores that keep them."""
