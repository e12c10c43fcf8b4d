import pytest

from nodeflow import InputError
from nodeflow.graph.serialization import dumps, load, loads, save

GRAPH_TEXT = """\
# A title.
nodeflow: 1
description: 'Keeps: all'
parameters:
  size:
    help: The size.  # in pixels
    default: 010
  extra:
    optional: true
nodes:
  # From a plugin that is not installed.
  glow:
    node: glow
    package: nodeflow-glow
    image: source.image
    colour: '#00ff00'  # green
    ratio: 16:9
    radius:
      keyframes:
        0: 1e-3
        9: $size
outputs:
  image: glow.image
graphs:
  inner:
    inputs:
      a: {}
layout:
  positions:
    glow: [10, -20.5]
# The end.
"""


def test_round_trip_preserves_text():
    assert dumps(loads(GRAPH_TEXT)) == GRAPH_TEXT


def test_load_normalizes_byte_order_mark_and_crlf(tmp_path):
    path = tmp_path / "graph.yaml"
    path.write_bytes(GRAPH_TEXT.replace("\n", "\r\n").encode("utf-8-sig"))
    save(load(path), path)
    assert path.read_text() == GRAPH_TEXT
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        ("    colour: #00ff00", "in quotes: '#00ff00'"),
        ("    path: %04d.png", "starts with % in single quotes"),
        ("\tradius: 1", "not tabs"),
        ('    path: "D:\\Users\\source.mp4"', "backslash"),
        ("\xa0\xa0\xa0\xa0radius: 1", "no-break space"),
        ("    radius:\xa01", "no-break space"),
        ("  c: {node: d, colour: #00ff00}", "starts with # in single quotes"),
        ("  c: {node: d\n  e: {node: f}", "close the bracket"),
        ("parameters: {title: Hello}", "indent a line 'default: Hello'"),
        ("```", "Remove the ``` lines"),
        ("    node: again", "already on line 4"),
        ("    x: !!python/object/apply:os.getcwd []", "tag .* is not allowed"),
        ("ndoes: {}", "Did you mean 'nodes'"),
        ("    x: " + "[" * 99 + "]" * 99, "nested deeper"),
    ],
)
def test_syntax_error_reports_line_and_hint(line, expected_message):
    with pytest.raises(InputError, match=f"graph:5: .*{expected_message}"):
        loads(f"nodeflow: 1\nnodes:\n  a:\n    node: b\n{line}\n")


def test_loads_rejects_newer_format():
    with pytest.raises(InputError, match=r"format '2'.*Upgrade"):
        loads("nodeflow: 2")
