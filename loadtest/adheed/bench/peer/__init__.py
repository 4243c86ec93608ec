"""What a platform would build instead: stock aiortc, and a MediaPipe Face Mesh for each viewer."""
