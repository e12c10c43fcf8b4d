"""Runs a user-supplied ONNX segmentation model, standalone or as a prior for `find-subject`."""

from pathlib import Path

from nodeflow import hookimpl
from nodeflow_onnx.presets import OnnxRvm, onnx_isnet, onnx_modnet, onnx_u2net
from nodeflow_onnx.segmentation import onnx_segment

__all__ = ["OnnxRvm", "onnx_isnet", "onnx_modnet", "onnx_segment", "onnx_u2net"]


@hookimpl
def nodeflow_graphs() -> list[Path]:
    return sorted(Path(__file__).parent.glob("*.yaml"))
