import pickle

import pytest

from nodeflow.engine.path_validation import (
    NULL_DESTINATION,
    OutputExistsError,
    check_destinations,
    describe_locations,
)
from support import stub_nodes


def make_log_plan(destination):
    nodes = f"source: {{node: count}}\nlog: {{node: log, a: source, path: '{destination}'}}"
    return stub_nodes.make_stub_plan(nodes)


def test_existing_output_raises_picklable_error_with_path(tmp_path):
    (path := tmp_path / "out.txt").touch()
    with pytest.raises(OutputExistsError) as raised:
        check_destinations(make_log_plan(path), overwrite=False)
    for error in raised.value, pickle.loads(pickle.dumps(raised.value)):
        assert error.path == path
        assert str(error) == f"{path} exists. Pass --overwrite to replace it."


def test_null_destination_is_omitted_from_location_list(tmp_path):
    assert describe_locations(make_log_plan(NULL_DESTINATION)) == []
    assert describe_locations(make_log_plan(tmp_path / "out")) == [f"Writes {tmp_path / 'out'}"]
