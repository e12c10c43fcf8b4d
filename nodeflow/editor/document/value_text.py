"""Converts between a setting's raw value in the file and the text in its input field."""

import json
import re

from nodeflow.graph import yaml_tree
from nodeflow.graph.model import Raw, unescape_literal


def escape_references(raw: Raw) -> Raw:
    """Escapes a string of the form `$name`, so that it is not parsed as a reference."""
    return f"${raw}" if isinstance(raw, str) and unescape_literal(f"${raw}") == raw else raw


def parse_value(text: str) -> Raw:
    """Parses a YAML flow sequence or mapping, such as `[0.5, 0.2]`. Other text is unchanged."""
    is_collection = text[:1] + text[-1:] in ("[]", "{}")
    return yaml_tree.parse_yaml(text, "value").root if is_collection else text


def format_value(raw: Raw, *, is_nested: bool = False) -> str:
    """Formats `raw` as a single line that `parse_value` accepts."""
    if isinstance(raw, list):
        return f"[{', '.join(format_value(item, is_nested=True) for item in raw)}]"
    if isinstance(raw, dict):
        pairs = (
            f"{format_value(key, is_nested=True)}: {format_value(value, is_nested=True)}"
            for key, value in raw.items()
        )
        return f"{{{', '.join(pairs)}}}"
    needs_quotes = is_nested and not re.fullmatch(r"-?[\w.][\w.+/-]*", raw)
    return json.dumps(raw, ensure_ascii=False) if needs_quotes else raw
