"""One participant's visit, from its invitation to its final verdicts."""
