"""Mind wandering from gaze. It is reported beside the verdict, and never enters the OR rule."""
