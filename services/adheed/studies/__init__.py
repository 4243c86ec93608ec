"""Setting a study up, and who may."""
