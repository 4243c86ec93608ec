"""Clients of a running service. `Client` is the REST API, typed; the rest is what its calls take."""

from adheed.analytics.selection import Selection
from adheed.client.rest import ApiError, Client
from adheed.schema.studies import Area, ConsentText, Exits, NewAd, NewStudy, Probes, Scene

__all__ = ["ApiError", "Area", "Client", "ConsentText", "Exits", "NewAd", "NewStudy", "Probes", "Scene", "Selection"]
