"""Nodes that output an object for `insert`."""

from pathlib import Path

from nodeflow import Clip, Image, Source, node
from nodeflow_nodes.effects.objects.load import MODEL_SUFFIXES, load_model
from nodeflow_nodes.effects.objects.model import Card, Model
from nodeflow_nodes.effects.objects.rocket import create_rocket
from nodeflow_nodes.media import read


@node(output="object", keywords=("mesh", "geometry", "import", "3d", "gltf", "obj"))
def read_model(*, path: Source | None = None) -> Clip[Model | Card]:
    """Reads an object for `insert`. Without a path, it outputs a built-in toy rocket.

    Args:
        path: A `.glb`, `.gltf` or `.obj` model, or an image or video to use as a card.
    """
    if path is None:
        return Clip.of([create_rocket()])
    if Path(path).suffix.lower() in MODEL_SUFFIXES:
        return Clip.of([load_model(Path(path))])
    images = read(path=path)
    return Clip(lambda index: card(images[index]), images.timeline)


@node(keywords=("plane", "billboard", "sprite", "quad"))
def card(picture: Image) -> Card:
    """Converts an image, such as a title, to a vertical textured plane for `insert`.

    Args:
        picture: The card's texture. Its alpha channel defines the card's shape.
    """
    return Card(picture)
