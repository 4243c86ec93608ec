"""HTTP and gRPC. A route reads the request, makes one call to the application, and writes the answer."""
