"""The editor's Qt widgets. They display the models and forward user input, on the main thread.

`MainWindow` shows either the `StartPage` or the `EditorPage`. The editor page contains the
`Viewer`, the `Inspector`, the `NodePalette` and the canvas. The canvas has three layers of
inheritance: `GraphView` adapts NodeGraphQt, `SyncedGraphView` synchronizes the graphics items with
the document, and `Canvas` converts gestures to edits.
"""

import os

# NodeGraphQt and QtAwesome both select a Qt binding at import time.
os.environ["QT_PREFERRED_BINDING"] = "PySide6"
os.environ["QT_API"] = "pyside6"
