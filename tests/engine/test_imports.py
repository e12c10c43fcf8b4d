from graphlib import TopologicalSorter

import grimp


def test_engine_modules_have_no_import_cycle():
    """The import graph includes function-level imports and those under `TYPE_CHECKING`."""
    graph = grimp.build_graph("nodeflow", cache_dir=None)
    modules = graph.find_descendants("nodeflow.engine")
    imports = {name: graph.find_modules_directly_imported_by(name) & modules for name in modules}
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("nodeflow.engine.farm.worker") < order.index("nodeflow.engine.farm.cluster")
