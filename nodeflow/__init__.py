"""A node-graph video editor. This module is the complete public API for plugins and scripts.

`__init__.pyi` lists the names. They are imported lazily to keep the command's startup time low.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
