from pathlib import Path

import pytest

FILE_OPTIONS = "--input input.txt --output out.txt"


def test_run_accepts_parameters_as_options_and_logs_locations_first(sum_command, tmp_path):
    result = sum_command(f"{FILE_OPTIONS} --plus 5 --frames 2:4 --profile")
    assert (result.code, result.out) == (0, "")
    assert result.err.startswith(f"Reads {tmp_path}/input.txt\nWrites {tmp_path}/out.txt\n")
    assert all(text in result.err for text in ("ms per call", "2 frames", "latency"))
    assert Path("out.txt").read_text() == "2 7\n3 8\n"


def test_run_help_lists_graph_parameters(sum_command):
    text = " ".join(sum_command("--help").out.split())
    assert "--input PATH A file of numbers." in text
    assert "--plus VALUE A constant offset. [-1000 to 1000; default 0]" in text


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ("--input input.txt", "requires --output"),
        ("--input missing.txt --output out.txt", "no file at"),
        ("--input input.txt --output input.txt --overwrite", "also an input"),
        ("--input input.txt --output sums.yaml", "--overwrite"),
        (f"{FILE_OPTIONS} --plsu 1", "--plus"),
        (f"{FILE_OPTIONS} --plus many", "--plus: 'plus' cannot be 'many'"),
        (f"{FILE_OPTIONS} --plus '[1'", "--plus: "),
        (f"{FILE_OPTIONS} --frames 5", "A:B"),
        (f"{FILE_OPTIONS} --frames 10:", "no frame 10"),
        (f"{FILE_OPTIONS} --threads 0", "--threads"),
        (f"{FILE_OPTIONS} --set sum", "NODE.SETTING=VALUE"),
        (f"{FILE_OPTIONS} --set sun.plus=1", "Did you mean 'sum'"),
        (f"{FILE_OPTIONS} --set sum.node=ad", "Did you mean 'add'"),
        (
            f"{FILE_OPTIONS} --set failure.at=3 --set failure.cause=user",
            "simulated failure (node 'failure', frame 3)",
        ),
        (f"{FILE_OPTIONS} --live --resume", "--live"),
        (f"{FILE_OPTIONS} --cluster local:0", "local:N"),
    ],
)
def test_invalid_input_exits_with_2_without_traceback(sum_command, options, expected_message):
    result = sum_command(options)
    assert result.code == 2
    assert expected_message in result.err.splitlines()[-1]
    assert "Traceback" not in result.err
    assert not Path("out.txt").exists()


def test_node_exception_exits_with_1_and_prints_traceback(sum_command):
    result = sum_command(f"{FILE_OPTIONS} --set failure.at=3")
    assert result.code == 1
    assert "stub_nodes.py" in result.err
    assert result.err.endswith("ValueError: simulated failure (node 'failure', frame 3)\n")


def test_parameter_shadowed_by_common_option_is_passed_with_set(sum_command):
    graph = Path("sums.yaml")
    graph.write_text(graph.read_text().replace("$plus", "$frames").replace("  plus:", "  frames:"))
    assert "--set frames=VALUE" in sum_command("--help").out
    assert sum_command(f"{FILE_OPTIONS} --frames 0:1 --set frames=7").code == 0
    assert Path("out.txt").read_text() == "0 7\n"


def test_progress_bar_is_shown_only_on_terminal(sum_command, monkeypatch):
    assert "10/10" not in sum_command(FILE_OPTIONS).err
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert "10/10" in sum_command(f"{FILE_OPTIONS} --overwrite").err


def test_unused_parameter_is_reported(sum_command, cli):
    graph = Path("sums.yaml")
    graph.write_text(graph.read_text().replace("$plus", "1"))
    assert cli("check sums.yaml").err == "sums.yaml:7: no node uses the parameter 'plus'.\n"
    assert "has no effect" not in sum_command(FILE_OPTIONS).err
    assert "--plus has no effect" in sum_command(f"{FILE_OPTIONS} --overwrite --plus 2").err


@pytest.mark.parametrize(
    "command_line",
    [
        "run convert --input LONG.mp4 --output out/{stem}.mp4",
        "run convert --input LONG*.mp4 --output out/{stem}.mp4",
        "run convert --input LONG/%d.png --output out/{stem}.mp4 --resume",
        "run convert --input a.ppm --output out/LONG{stem}.png",
        "run convert --input a.ppm --output out/LONG/a.png",
        "run convert --input rtsp:LONG --output a.png",
        f"run convert --input a.ppm --output {'x' * 250}.png",
        f"run convert --input *.ppm --output {'x' * 250}.mkv --resume",
        "run LONG/a.yaml",
        "new-plugin LONG",
    ],
)
def test_overlong_file_name_exits_with_2(cli, command_line):
    for name in "a.ppm", "b.ppm":
        Path(name).write_bytes(b"P6 1 1 255 abc")
    assert cli(command_line.replace("LONG", "x" * 300)).code == 2
