"""Converts YAML syntax errors to diagnostics that suggest a fix."""

import re

import yaml

from nodeflow.errors import Diagnostic, SourceLocation

HINTS_BY_CHARACTER = {
    "\t": "Indent with spaces, not tabs.",
    "\xa0": "Replace the no-break space (U+00A0), common in text from web pages, with a space.",
    **{
        character: f"Put a value that starts with {character} in single quotes."
        for character in "%@`*#"
    },
}


def create_syntax_diagnostic(
    error: yaml.MarkedYAMLError, rows: list[str], source: str
) -> Diagnostic:
    """Returns the diagnostic for `error`. `rows` are the lines of the file named `source`."""
    problem = error.problem or "invalid YAML"
    is_unterminated = re.search("could not find|end of stream|expected ',' or", problem)
    mark = error.context_mark if is_unterminated else error.problem_mark
    row_index, column = (min(mark.line, len(rows) - 1), mark.column) if mark else (0, 0)
    row, previous_index = rows[row_index], max(row_index - 1, 0)
    for index in (row_index, previous_index) if "flow" in (error.context or "") else ():
        if re.search(r"[{\[][^}\]]* #\S", rows[index]):  # The closing bracket is in a comment.
            message = f"# starts a comment. {HINTS_BY_CHARACTER['#']}"
            return Diagnostic(SourceLocation(source, index + 1), message)
    if row.startswith("```"):
        hint = "Remove the ``` lines, which are Markdown code fences."
    elif "\xa0" in "".join(rows[previous_index : row_index + 1]):
        hint = HINTS_BY_CHARACTER["\xa0"]
    elif "escape" in problem or "hexdecimal" in problem:  # libyaml misspells "hexadecimal".
        hint = "In double quotes a backslash starts an escape sequence: use single quotes."
    elif "\t" in row:
        hint = HINTS_BY_CHARACTER["\t"]
    elif "expected ',' or" in problem:
        hint = "Check the commas, and close the bracket that opens on this line."
    elif "expected ':'" in problem:
        hint = "Write 'name: value', with a space after the colon."
    elif "mapping values" in problem:
        hint = "Check the indentation, and quote any value that contains ': '."
    else:
        character = row[column : column + 1]
        hint = HINTS_BY_CHARACTER.get(character, "Check the indentation, colons and quotes.")
    return Diagnostic(SourceLocation(source, row_index + 1), f"{problem}. {hint}")
