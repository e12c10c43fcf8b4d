import pytest

from nodeflow.editor.document import node_catalogue
from nodeflow.editor.document.node_catalogue import CatalogueEntry
from nodeflow.sdk.spec import Signature


def create_entry(name, description="Processes a matte.", **fields):
    signature = Signature(
        name=name, description=description, inputs={}, settings={}, outputs={}, **fields
    )
    return CatalogueEntry(name, signature)


ENTRIES = [
    create_entry("unrelated"),
    create_entry("by_help", help={"radius": "Dilates the mask by this many pixels."}),
    create_entry("by_keyword", keywords=("Dilate", "structuring element")),
    create_entry("by_summary", "Dilates a matte."),
    create_entry("dilate_matte"),
]


def search_node_types(query):
    return [entry.node_type for entry in node_catalogue.search_entries(ENTRIES, query)]


def test_search_ranks_name_then_summary_then_keywords_then_help():
    assert search_node_types("dilate") == ["dilate_matte", "by_summary", "by_keyword", "by_help"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("struct elem", ["by_keyword"]),
        ("matte pixels", ["by_help"]),
        ("structuring pixels", []),
        ("ixels", []),
    ],
)
def test_search_requires_prefix_match_for_every_word(query, expected):
    assert search_node_types(query) == expected
