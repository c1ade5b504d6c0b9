"""What runs an engine's ONNX models."""
