"""The panel that edits the settings of a node."""
