"""The load generator: many real viewers at once, and the search for how many a server can take."""
