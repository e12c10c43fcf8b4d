"""The graph editor. Only the `qt` package imports Qt, so the rest runs without a display.

Start at `editor_model.Editor`, which connects the models of one window.

- `document`: the open graph, its undo history, the selection and all edit operations.
- `layout`: node positions and wire routes on the canvas.
- `preview`: plans the document and evaluates frames for the viewer on a worker thread.
- `views`: converts port values to images, plots or text.
- `tools`: edits settings with the mouse in the viewer.
- `render_job`: writes the graph's outputs on a background thread.
- `window_output`: the `window` output backend of `nodeflow run`.
- `qt`: the widgets.

Call this code from the main (GUI) thread unless a docstring states otherwise.
"""
