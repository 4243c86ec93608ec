"""Sends pictures to a server, as a browser or a platform would."""
