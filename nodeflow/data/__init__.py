"""The data types that plugins exchange through ports and settings."""
