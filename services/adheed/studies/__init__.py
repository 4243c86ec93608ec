"""The application: everything that a platform, an analyst or a participant can do. HTTP and gRPC only translate."""
