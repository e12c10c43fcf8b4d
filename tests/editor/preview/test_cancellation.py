import pytest

from nodeflow.editor.preview.cancellation import CancellationToken
from nodeflow.editor.preview.messages import PreviewRequest
from nodeflow.engine.plan import make_plan
from nodeflow.graph.library import Library
from nodeflow.graph.serialization import loads

GRAPH_TEXT = """
nodeflow: 1
nodes:
  reader: {node: read, path: input.mkv}
  blur: {node: blur, picture: reader}
"""
LONG_GRACE_PERIOD_SECONDS = 3600
EXPIRED_GRACE_PERIOD_SECONDS = -1


@pytest.fixture
def plan():
    return make_plan(loads(GRAPH_TEXT), Library())


def create_request(plan, node):
    return PreviewRequest(plan, [], plan.get_ref(node), 0)


def test_token_is_clear_until_request_is_superseded(plan):
    token = CancellationToken()
    token.begin_request(EXPIRED_GRACE_PERIOD_SECONDS)
    assert not token.is_set()
    token.supersede_request(create_request(plan, "blur"))
    assert token.is_set()
    token.begin_request(EXPIRED_GRACE_PERIOD_SECONDS)
    assert not token.is_set()


def test_superseded_request_continues_during_grace_period(plan):
    token = CancellationToken()
    token.begin_request(LONG_GRACE_PERIOD_SECONDS)
    token.supersede_request(create_request(plan, "blur"))
    assert not token.is_set()
    token.end_grace_period()
    assert token.is_set()


@pytest.mark.parametrize(
    ("running_node", "requested_node", "is_cancelled"),
    [("reader", "blur", False), ("blur", "reader", True)],
)
def test_running_step_is_cancelled_unless_next_request_depends_on_it(
    plan, running_node, requested_node, is_cancelled
):
    token = CancellationToken()
    token.begin_request(EXPIRED_GRACE_PERIOD_SECONDS)
    token.running_step = plan.steps[running_node]
    token.supersede_request(create_request(plan, requested_node))
    assert token.is_set() == is_cancelled


def test_explicit_cancellation_persists_across_requests():
    token = CancellationToken()
    token.set()
    token.begin_request(LONG_GRACE_PERIOD_SECONDS)
    assert token.is_set()
