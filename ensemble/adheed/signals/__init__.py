"""Signals: each turns a window of measurements into one kind of inattention, tick by tick."""
