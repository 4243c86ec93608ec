"""What platforms call: HTTP with WHIP, and the public gRPC stream."""
