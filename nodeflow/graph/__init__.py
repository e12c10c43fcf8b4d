"""The graph document: its data model, YAML serialization, migration and flattening."""
