"""The behaviours that footage is labelled with, and the groups that they form."""

OFF_SCREEN = frozenset({"off_screen", "off_screen_head", "off_screen_eyes"})
DISTRACTED = OFF_SCREEN | {"speaking", "yawning", "eyes_closed", "no_face"}
# The mouth and eyes may be out of sight.
HIDDEN = OFF_SCREEN | {"no_face", "occluded"}
AWAKE = frozenset({"on_screen", "speaking", "smiling"})
BEHAVIOURS = DISTRACTED | HIDDEN | AWAKE | {"silent", "talks_at_times", "poor_image"}
