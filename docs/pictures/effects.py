"""Renders the images for docs/effects.md and the README from the demo footage."""

import tempfile
from pathlib import Path

import numpy as np
import PIL.Image

import nodeflow
from nodeflow import Point
from nodeflow_nodes.demo import demo_sweep, demo_take, sunset_lake
from nodeflow_nodes.image import composite, resize, text
from nodeflow_nodes.media import read, save

IMAGE_DIRECTORY = Path(__file__).parents[1] / "images"
SIZE = {"width": 1280, "height": 720}
FRAME, GAP = 60, 6


def add_label(image, label):
    thumbnail = resize(image, width=520)
    gradient = np.linspace(1, 0.35, 56)[:, None, None]
    thumbnail[-56:] = thumbnail[-56:] * gradient
    return text(thumbnail, text=label, position=Point(0.025, 0.935), size=0.068, align="left")


def write_image(name, image):
    PIL.Image.fromarray(image).save(IMAGE_DIRECTORY / name, quality=82, optimize=True)


def write_grid(name, tiles):
    padding = (0, GAP), (0, GAP), (0, 0)
    padded_tiles = [
        np.pad(add_label(tile, label), padding, constant_values=255)
        for label, tile in tiles.items()
    ]
    rows = [np.hstack(padded_tiles[start : start + 3]) for start in range(0, len(padded_tiles), 3)]
    write_image(name, np.vstack(rows)[:-GAP, :-GAP])


def main(work_directory):
    save(work_directory / "take.mp4", demo_take(**SIZE, frames=100).image)
    save(work_directory / "sweep.mp4", demo_sweep(**SIZE, degrees=50).image)
    save(work_directory / "lake.jpg", sunset_lake(width=6144))
    input_files = {"input": work_directory / "take.mp4", "background": work_directory / "sweep.mp4"}

    def render_frame(graph, settings=None, wire=None, **parameters):
        frame_range = range(FRAME, FRAME + 1)
        return next(
            nodeflow.iterate(
                graph, wire, frames=frame_range, set=settings, **input_files, **parameters
            )
        )

    input_frame = read(path=str(input_files["input"]))[FRAME]
    relight_settings = {"relight.amount": 0.5, "wrap.amount": 0.5}
    montage_tiles = {
        "input": input_frame,
        "replace-background": render_frame(
            "replace-background", relight_settings, image=work_directory / "lake.jpg"
        ),
        "insert-object": render_frame("insert-object", {"insert.size": 0.55}),
        "blur-background": render_frame("blur-background"),
        "camouflage": render_frame("camouflage"),
        "trail": render_frame("trail"),
    }
    write_grid("montage.jpg", montage_tiles)
    title = text(
        render_frame("blur-background", wire="blur"), text="NODEFLOW", position=Point(0.5, 0.35)
    )
    foreground_and_matte = (
        render_frame("blur-background", wire=f"matte.{name}") for name in ("foreground", "matte")
    )
    effect_tiles = {
        **{
            f"stylize: {style}": render_frame("stylize", {"look.style": style})
            for style in ("cartoon", "pencil", "paint")
        },
        "stylize: the background": render_frame(
            "stylize", {"look.style": "pencil", "look.region": "background"}
        ),
        "remove-foreground": render_frame("remove-foreground"),
        "a title behind the subject": composite(*foreground_and_matte, title),
    }
    write_grid("effects.jpg", effect_tiles)
    write_image("strobe.jpg", resize(next(nodeflow.iterate("strobe", **input_files)), width=1300))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory))
