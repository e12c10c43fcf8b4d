"""Nodes that find people with a small neural network."""

from nodeflow_nodes.people.model import SELFIE_SEGMENTER, load_person_model
from nodeflow_nodes.people.segmentation import segment_people

MODELS = [SELFIE_SEGMENTER]

__all__ = ["MODELS", "load_person_model", "segment_people"]
