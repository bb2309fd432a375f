"""Seeded random ONNX graphs, run by Onefold in three ways and by ONNX Runtime. See docs/random-graphs.md."""
