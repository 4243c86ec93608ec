"""The service's processes: starting, checking and stopping them."""
