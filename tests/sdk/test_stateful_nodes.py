"""Tests the constructor and the lifetime of a stateful node."""

import gc
from contextlib import closing
from dataclasses import dataclass
from types import ModuleType, SimpleNamespace

import pytest

from nodeflow import hookimpl, node
from nodeflow.engine.plan import make_plan
from nodeflow.engine.session import Session
from nodeflow.graph.library import Library
from nodeflow.plugins.registry import Plugin
from support import stub_nodes


@pytest.mark.parametrize(
    "constructor",
    [lambda self, *, decay=0.5: None, lambda self, decay=0.5: None, lambda self, decay: None],
)
def test_constructor_parameter_is_rejected(constructor):
    class Echo:
        __init__ = constructor

        def __call__(self, a: int) -> int:
            return a

    with pytest.raises(TypeError, match=r"Echo has the parameter 'decay' on __init__.*__call__"):
        node(Echo)


def test_dataclass_fields_are_initial_state():
    @node
    @dataclass
    class Total:
        total: int = 3

        def __call__(self, a: int) -> int:
            self.total += a
            return self.total

    assert Total()(2) == 5


@pytest.fixture
def resources():
    """Plans a node that is a context manager. `open_instances` lists those not yet exited."""
    open_instances = []

    @node
    class Resource:
        def __enter__(self):
            open_instances.append(self)

        def __call__(self, a: int, *, plus: int = 0) -> int:
            return a + plus

        def __exit__(self, *_):
            open_instances.remove(self)
            if resources.exit_error:
                raise resources.exit_error

    def get_ref(source="count", plus=0):
        registry = stub_nodes.make_registry()
        registry.add_plugin(Plugin("resource", "resource", "1"), lambda: plugin)
        nodes = f"n: {{node: {source}}}\nout: {{node: resource, a: n, plus: {plus}}}"
        return make_plan(stub_nodes.make_graph(nodes), Library(registry)).get_ref("out")

    plugin = ModuleType("resource_plugin")
    plugin.nodeflow_nodes = hookimpl(lambda: [Resource])
    resources = SimpleNamespace(open_instances=open_instances, get_ref=get_ref, exit_error=None)
    return resources


@pytest.mark.parametrize("source", ["count", "camera"])
def test_preview_exits_the_instances_that_it_replaces(resources, source):
    with Session(threads=1) as session:
        for plus in range(3):
            with closing(session.preview_frames([resources.get_ref(source, plus)])) as frames:
                next(frames)
            assert len(resources.open_instances) == 1
    assert not resources.open_instances


def test_exit_error_in_preview_is_a_warning(resources, caplog):
    resources.exit_error = ValueError("cannot close")
    with Session(threads=1) as session:
        list(session.preview_frames([resources.get_ref()], 0, 1))
    assert "cannot close" in caplog.text


def test_random_access_exits_the_instances_that_it_replaces(resources):
    with Session(threads=1, memory=1) as session, session.activate_context():
        clip = session.get_value(resources.get_ref())
        assert [clip[index] for index in (15, 8, 1)] == [15, 8, 1]
        assert len(resources.open_instances) == 1
    del clip, session
    gc.collect()
    assert not resources.open_instances
