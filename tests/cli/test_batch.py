from pathlib import Path

import pytest

import nodeflow

OUTPUT_OPTION = "--output out/{stem}.txt"


@pytest.fixture
def input_directory(sum_command):
    directory = Path("clips")
    directory.mkdir()
    for name, text in {
        "a.txt": "1",
        "b [1].txt": "2 3",
        ".DS_Store": "?",
        "Thumbs.db": "?",
        "c.partial.txt": "?",
    }.items():
        (directory / name).write_text(text)
    return directory


def read_outputs():
    return {path.name: path.read_text() for path in Path("out").iterdir()}


@pytest.mark.parametrize(
    "inputs",
    ["clips", "clips/*.txt", "clips/a.txt 'clips/b [1].txt'", "clips/a.txt --input clips/b*"],
)
def test_batch_accepts_directory_pattern_or_list(sum_command, input_directory, inputs):
    result = sum_command(f"--input {inputs} {OUTPUT_OPTION}")
    assert (result.code, "2 of 2 files are done." in result.err) == (0, True)
    assert read_outputs() == {"a.txt": "0 1\n", "b [1].txt": "0 2\n1 3\n"}


@pytest.mark.parametrize(("content", "expected_code"), [("words", 2), ("-1", 1)])
def test_batch_continues_after_failure_and_lists_failed_file(
    sum_command, input_directory, content, expected_code
):
    (input_directory / "0 invalid.txt").write_text(content)
    result = sum_command(f"--input clips {OUTPUT_OPTION}")
    assert (result.code, len(read_outputs())) == (expected_code, 2)
    assert "2 of 3 files are done. These failed:\n  0 invalid.txt: " in result.err
    assert "Traceback" not in result.err


def test_batch_error_contains_failed_files(input_directory):
    with pytest.raises(nodeflow.BatchError) as raised:
        nodeflow.run(
            "sums.yaml", input=["missing", input_directory / "a.txt"], output=Path("out/{name}")
        )
    assert [file.name for file in raised.value.failures] == ["missing"]
    assert list(read_outputs()) == ["a.txt"]


@pytest.mark.parametrize(
    ("extra_file", "options", "expected_message"),
    [
        ("A.csv", f"--input clips {OUTPUT_OPTION}", "would both be written"),
        ("a-2.txt", "--input clips --output clips/{stem}-2.txt --overwrite", "also an input"),
        ("d.txt", "--input clips/a.txt clips/d.txt --output out/x.txt", "{stem}"),
        ("d.txt", f"--input clips/*.mp4 {OUTPUT_OPTION}", "no files"),
        ("d.txt", f"--input clips {OUTPUT_OPTION} --plus x", "cannot be 'x'"),
    ],
)
def test_invalid_batch_writes_no_files(
    sum_command, input_directory, extra_file, options, expected_message
):
    (input_directory / extra_file).write_text("5")
    original_files = {path: path.is_file() and path.read_text() for path in Path().rglob("*")}
    result = sum_command(options)
    assert (result.code, result.err.count("\n"), expected_message in result.err) == (2, 1, True)
    assert {
        path: path.is_file() and path.read_text() for path in Path().rglob("*")
    } == original_files


def test_output_template_as_graph_default_is_rejected(sum_command):
    graph = Path("sums.yaml")
    graph.write_text(graph.read_text().replace("  output:", "  output: {default: '{stem}.txt'}"))
    result = sum_command("--input input.txt")
    assert (result.code, "pass it as --output" in result.err) == (2, True)


def test_resume_skips_only_unmodified_outputs_of_identical_job(sum_command, input_directory):
    sum_command(f"--input clips {OUTPUT_OPTION}")
    (input_directory / "new.txt").write_text("4")
    assert (
        "3 of 3 files are done, 2 of them before"
        in sum_command(f"--input clips {OUTPUT_OPTION} --resume").err
    )
    changed_result = sum_command(f"--input clips {OUTPUT_OPTION} --resume --plus 1")
    assert (changed_result.code, changed_result.err.count("--overwrite")) == (2, 3)
    (input_directory / "a.txt").write_text("77")
    Path("out/new.txt").write_text("edited")
    assert (
        "1 of them before" in sum_command(f"--input clips {OUTPUT_OPTION} --resume --overwrite").err
    )
    assert (read_outputs()["a.txt"], read_outputs()["new.txt"]) == ("0 77\n", "0 4\n")


def test_batch_continues_after_overlong_file_name(sum_command, input_directory):
    result = sum_command(f"--input {'x' * 300}.txt clips/a.txt {OUTPUT_OPTION}")
    assert result.code == 2
    assert "name too long" in result.err
    assert list(read_outputs()) == ["a.txt"]


@pytest.mark.parametrize("inputs", ["clips", "clips/a.txt clips/b* clips/missing\x07.txt"])
def test_control_character_in_file_name_fails_only_that_file(sum_command, input_directory, inputs):
    (input_directory / "0\x1b.txt").write_text("5")
    result = sum_command(f"--input {inputs} {OUTPUT_OPTION}")
    assert (result.code, "2 of 3 files are done" in result.err) == (2, True)
    assert "contains a control character" in result.err
    assert sorted(read_outputs()) == ["a.txt", "b [1].txt"]


@pytest.mark.parametrize(
    ("output_options", "expected_text"),
    [
        ("--output out/a.txt", "Hello {name}"),
        (OUTPUT_OPTION, "Hello a.txt"),
        ("--output unused.txt --set log.path=out/{name}", "Hello a.txt"),
    ],
)
def test_placeholder_in_text_is_expanded_only_in_batch(
    sum_command, input_directory, output_options, expected_text
):
    Path("text.py").write_text(
        "from nodeflow import node\n@node\ndef get_text(a: int, *, text: str) -> int: return text"
    )
    options = "--plugin text.py --set sum.node=get_text --set 'sum.text=Hello {name}'"
    assert sum_command(f"--input clips/a.txt {output_options} {options}").code == 0
    assert read_outputs() == {"a.txt": f"0 {expected_text}\n"}
