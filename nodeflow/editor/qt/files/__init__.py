"""Opening, saving, autosaving and rendering documents."""
