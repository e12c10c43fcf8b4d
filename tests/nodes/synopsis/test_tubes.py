"""Objects that cross the same floor at different times are shown together."""

import json
import re
from types import SimpleNamespace
from urllib.parse import unquote

import cv2
import numpy as np
import pytest

import nodeflow
from nodeflow import Clip, InputError, Parts, Plan
from nodeflow.cli import main
from nodeflow_nodes import synopsis
from nodeflow_nodes.media import read, save
from nodeflow_nodes.synopsis.provenance.timestamps import format_timestamp
from nodeflow_nodes.synopsis.tubes.packing import TubePacker
from support.articulated_body import BACKGROUND, HEIGHT, WIDTH

COLOURS = (230, 30, 30), (30, 200, 30), (30, 30, 230)
CROSSING_LENGTH, INTERVAL = 26, 32
OBJECT_WIDTH, OBJECT_HEIGHT = 16, 30


def draw_object(image, colour, x, y):
    """Draws an object with a shadow below it."""
    image[y + OBJECT_HEIGHT : y + OBJECT_HEIGHT + 8, max(0, x) : max(0, x + OBJECT_WIDTH)] //= 4
    image[y + OBJECT_HEIGHT : y + OBJECT_HEIGHT + 8, max(0, x) : max(0, x + OBJECT_WIDTH)] *= 3
    return cv2.rectangle(image, (x, y), (x + OBJECT_WIDTH - 1, y + OBJECT_HEIGHT - 1), colour, -1)


def render_crowd(background=BACKGROUND, interval=INTERVAL):
    """Three objects cross sequentially on intersecting diagonals, at 8 pixels per frame."""
    frames = [background.copy() for _ in range(3 * interval)]
    for number, colour in enumerate(COLOURS):
        xs = (8 * np.arange(CROSSING_LENGTH) - 12)[:: (-1) ** number]
        ys = np.linspace(*[(50, 100), (100, 50), (75, 75)][number], CROSSING_LENGTH).astype(int)
        for index, (x, y) in enumerate(zip(xs.tolist(), ys.tolist(), strict=True)):
            draw_object(frames[number * interval + 3 + index], colour, x, y)
    return frames


CROWD = render_crowd()


def select_colour(image, colour):
    return (cv2.absdiff(image, np.full_like(image, colour)) < 40).all(2)


def measure_areas(frames):
    """Returns the visible area of each object, as frames x objects."""
    return np.array([[select_colour(f, colour).sum() for colour in COLOURS] for f in frames])


def find_tubes(frames, **settings):
    return synopsis.find_tubes(Clip.of([Parts(frame) for frame in frames]), **settings)


def test_tubes_play_concurrently_and_preserve_speed_and_shadows(run_synopsis):
    frames = run_synopsis(CROWD)
    assert len(frames) < 1.4 * CROSSING_LENGTH
    areas = measure_areas(frames)
    assert (areas.sum(0) > 0.9 * measure_areas(CROWD).sum(0)).all()
    assert (np.count_nonzero(areas, 0) >= CROSSING_LENGTH - 1).all()
    is_shadow = abs(frames / BACKGROUND - 0.75).max(3) < 0.04
    assert is_shadow.sum() > 0.8 * (abs(np.array(CROWD) / BACKGROUND - 0.75).max(3) < 0.04).sum()


def test_object_lower_in_frame_occludes_higher_object(run_synopsis):
    frames = [BACKGROUND.copy() for _ in range(70)]
    for index in range(CROSSING_LENGTH):
        draw_object(frames[3 + index], COLOURS[0], 8 * index - 12, 70)
        draw_object(frames[40 + index], COLOURS[1], 8 * index - 12, 55)
    areas = measure_areas(run_synopsis(frames, length=CROSSING_LENGTH))[4:-4]
    assert areas[:, 0].min() > 0.9 * OBJECT_WIDTH * OBJECT_HEIGHT
    assert areas[:, 1].max() < 0.55 * OBJECT_WIDTH * OBJECT_HEIGHT


def test_synopsis_preserves_shots_letterbox_and_timestamp_overlay(run_synopsis):
    second_background = np.ascontiguousarray(BACKGROUND[::-1, ::-1] // 2 + 20)
    frames = [*CROWD, *render_crowd(second_background)]
    for index, frame in enumerate(frames):
        frame = cv2.putText(frame.copy(), f"10:15:{index / 30:05.2f}", (4, 10), 0, 0.25, (255,) * 3)
        frames[index] = cv2.copyMakeBorder(frame, 24, 24, 0, 0, cv2.BORDER_CONSTANT)
    result = run_synopsis(frames)
    assert len(result) < 2.8 * CROSSING_LENGTH
    assert not result[:, :24].any()
    is_second = result[:, 40:60].mean((1, 2, 3)) < 140
    assert np.array_equal(is_second, np.sort(is_second))
    for shot in result[~is_second], result[is_second]:
        assert (measure_areas(shot).sum(0) > 0.9 * measure_areas(CROWD).sum(0)).all()
    clocks = {frame[24:38].tobytes() for frame in frames}
    assert all(frame[24:38].tobytes() in clocks for frame in result)


def test_synopsis_composites_tubes_with_zone(run_synopsis):
    frames = [frame.copy() for frame in CROWD]
    for index, frame in enumerate(frames):
        tip = 96 + round(14 * np.sin(np.clip(index - 60, 0, 24) * np.pi / 12)), 8
        cv2.rectangle(frame, (86, 20), (106, 34), (20, 20, 20), -1)
        cv2.line(frame, (96, 26), tip, (20, 20, 20), 9)
    result = run_synopsis(frames)
    assert len(result) < 1.5 * CROSSING_LENGTH
    assert measure_areas(result).sum(0) == pytest.approx(measure_areas(CROWD).sum(0), rel=0.1)
    assert np.ptp([np.flatnonzero(frame[8, :, 0] < 60).mean() for frame in result]) > 24


def test_anchored_motion_and_single_object_are_not_tubes():
    assert not find_tubes(CROWD[:INTERVAL]).tubes
    assert len(find_tubes(CROWD[:INTERVAL], mode="always").tubes) == 1
    tips = ((96 + round(60 * np.sin(max(0, i % 30 - 18) * np.pi / 12)), 40) for i in range(90))
    arm = [cv2.line(BACKGROUND.copy(), (96, HEIGHT), tip, (20, 20, 20), 14) for tip in tips]
    assert not find_tubes(arm).tubes


def test_overlapping_objects_are_merged_into_one_tube():
    frames = [BACKGROUND.copy() for _ in range(60)]
    for index in range(CROSSING_LENGTH):
        draw_object(frames[3 + index], COLOURS[0], 8 * index - 12, 70)
        draw_object(frames[8 + index], COLOURS[1], WIDTH - 4 - 8 * index, 70)
    (tube,) = find_tubes(frames, mode="always").tubes
    assert tube.frames[[0, -1]].tolist() == [3, 7 + CROSSING_LENGTH]


def test_pause_is_removed_from_a_tube():
    frames = [*CROWD[:16], *[CROWD[16]] * 30, *CROWD[16:], *[BACKGROUND] * 30]
    first, *_ = synopsis.time_tubes(find_tubes(frames)).shot_groups[0]
    assert len(first.frames) < CROSSING_LENGTH + 10
    assert {*range(4, 16), *range(47, 58)} <= set(first.frames)


@pytest.mark.parametrize(
    ("settings", "group_count"), [({"keep_turns": True}, 1), ({"together": ((20, 40),)}, 2)]
)
def test_order_settings_apply_to_tubes(settings, group_count):
    tubes = find_tubes(CROWD)
    timing = synopsis.time_tubes(tubes, **settings)
    assert len(timing.shot_groups[0]) == group_count
    plan = Plan(("background",), np.zeros((1, timing.shot_lengths[0]), int))
    first, second, _ = synopsis.place_tubes(plan, tubes, timing).tracks
    assert second.start == first.start + len(first.frames)


def test_packer_preserves_order_of_non_colliding_tubes():
    occupancies = [np.tile(np.eye(4, dtype=np.float32)[k], (10, 1)) for k in (0, 1, 2, 3)]
    assert TubePacker(occupancies).find_min_length(0.1) == 10
    assert TubePacker(occupancies).find_start_frames(16)[0].tolist() == [0, 2, 4, 6]
    assert TubePacker([occupancies[0]] * 3).find_min_length(0) == 30


def test_idle_frames_are_skipped_despite_timestamp_overlay():
    read_indices = set()

    def render_frame(index):
        read_indices.add(index)
        frame = CROWD[index - 900] if 900 <= index < 900 + len(CROWD) else BACKGROUND
        label = f"10:{index // 1800:02}:{index // 30 % 60:02}"
        return cv2.putText(frame.copy(), label, (4, 12), 0, 0.3, (255, 255, 255))

    video = Clip(render_frame, nodeflow.Timeline(3000))
    activity = synopsis.find_activity(video)
    shots = synopsis.detect_active_shots(video, activity)
    parts = Clip(lambda index: Parts(video[index]), video.timeline)
    tubes = synopsis.find_tubes(parts, shots, activity)
    assert [shot.frames for shot in shots.shots] == [range(3000)]
    assert [tube.frames[0] for tube in tubes.tubes] == [903, 935, 967]
    assert not tubes.has_other_motion
    assert len(read_indices) < 900


def test_cut_and_black_frames_are_detected_between_idle_intervals():
    other = np.ascontiguousarray(BACKGROUND[::-1, ::-1] // 2)
    video = Clip.of([*[BACKGROUND] * 403, *[other] * 300, *[0 * other] * 250, *[other] * 300])
    first, second = synopsis.detect_active_shots(video, synopsis.find_activity(video)).shots
    assert (first.frames, second.frames) == (range(403), range(403, 1253))
    assert second.dark_ranges == ((703, 953),)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    directory = tmp_path_factory.mktemp("recording")
    save(directory / "2 <b>&#.mp4", Clip.of(CROWD[:48]))
    save(directory / "10 <script>.mp4", Clip.of(CROWD[48:]))
    return directory


def test_html_page_and_plan_reference_source_files_of_recording(recording, tmp_path):
    output, page, plan = tmp_path / "out.mp4", tmp_path / "pages" / "a.html", tmp_path / "plan.json"
    options = "--input", recording, "--output", output, "--page", page, "--plan", plan
    with pytest.raises(SystemExit) as exit_info:
        main(["run", "synopsis", "--timestamps", "--output", "null", *map(str, options)])
    assert not exit_info.value.code
    tubes = json.loads(plan.read_text())["tubes"]
    assert list(tubes) == ["object-1", "object-2", "object-3"]  # The second tube spans both files.
    text = page.read_text()
    assert "<b>" not in text
    assert text.count("<script") == 2
    data = json.loads(re.search(r'type="application/json">(.*?)</script>', text)[1])
    paths = [(page.parent / unquote(file["url"])).resolve() for file in data["sources"]]
    assert paths == [recording / "2 <b>&#.mp4", recording / "10 <script>.mp4"]
    index = tubes["object-3"]["start"] + 4
    ((_, file_index, seconds, points, _),) = (
        r for r in data["frames"][index] if r[0] == "object-3"
    )
    assert (file_index, int(seconds * 30)) == (1, tubes["object-3"]["frames"][4] - 48)
    x, y = np.reshape(points, (-1, 2)).mean(0) / data["scale"] * (WIDTH, HEIGHT)
    image = read(path=str(output))[index]
    assert select_colour(image, COLOURS[2])[int(y), int(x)]
    assert (image[..., 0].astype(int) - image[..., 2])[int(y) - 30 : int(y) - 15].max() > 30


def test_click_in_the_editor_seeks_to_the_source_frame_of_a_tube(recording):
    index, views = 5, {view.name: view.show for view in synopsis.VIEWS}
    regions = list(nodeflow.iterate("synopsis", "locate", input=recording))
    context = SimpleNamespace(input=lambda _: regions, time=nodeflow.Time(index))
    region = regions[index].regions[-1]
    x, y = (region.polygon.mean(0) * (WIDTH, HEIGHT)).astype(int)
    jump = views["Source frames"](BACKGROUND, context).click(x, y)
    assert any(select_colour(CROWD[jump.frame], colour)[y, x] for colour in COLOURS)


def test_page_rejects_an_output_that_a_browser_cannot_play(recording, tmp_path):
    with pytest.raises(InputError, match=r"expected a file that ends in \.mp4"):
        nodeflow.run("synopsis", input=recording, output=tmp_path / "%d.png", page=tmp_path / "a")
    assert not list(tmp_path.iterdir())


def test_files_of_different_cameras_are_rejected(tmp_path):
    save(tmp_path / "a.mp4", Clip.of(CROWD[:2]))
    save(tmp_path / "b.mp4", Clip.of([BACKGROUND[:64, :64]] * 2))
    with pytest.raises(InputError, match="expected 192x144 at 30 fps, got 64x64 at 30 fps"):
        read(path=str(tmp_path), join_videos=True)


@pytest.mark.parametrize(("seconds", "label"), [(59.9, "0:59"), (754, "12:34"), (3605, "1:00:05")])
def test_timestamp_format(seconds, label):
    assert format_timestamp(seconds) == label
