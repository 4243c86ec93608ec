"""What the API takes and gives. The server and the Python client share these classes."""
