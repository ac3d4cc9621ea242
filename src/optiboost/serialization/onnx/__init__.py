"""Export to ONNX, in double precision throughout. `docs/onnx.md` describes the graph's inputs and outputs."""

from optiboost.serialization.onnx.export import to_onnx

__all__ = ["to_onnx"]
