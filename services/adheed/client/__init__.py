"""Clients of a running service. `Client` is the REST API, typed."""

from adheed.client.rest import ApiError, Client

__all__ = ["ApiError", "Client"]
