"""From signals to a verdict for each ad second: profiles, geometry, baseline, ad clock and the OR rule."""
