"""The ways that frames arrive: WebRTC, gRPC and recordings."""
