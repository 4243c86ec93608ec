"""What speaking, yawning and eye closure all need to know about the mouth."""

from __future__ import annotations

import numpy as np

from adheed.measurements import Floats
from adheed.signals import series
from adheed.signals.signal import Window

# Speech widens the mouth by up to this many eye spans.
_SPEECH_WIDENING = 0.04


def smile(window: Window) -> Floats:
    """How much wider than at rest the mouth stays, in eye spans. Smiles and laughs do that; speech does not."""
    wider = series.median(window.rows["mouth_width"], 0.3) - window.baseline.mouth_width
    return np.asarray((wider - _SPEECH_WIDENING).clip(0, 0.15))
