"""Evaluation of the graph for the viewer, on a worker thread.

`Planner` builds the engine's plan for every version of the document. `Player` holds the viewer's
state and submits requests to `PreviewWorker`, whose thread runs them with `PreviewEvaluator`.
"""
