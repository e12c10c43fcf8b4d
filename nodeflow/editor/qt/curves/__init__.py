"""The curve editor, which edits the keyframes of numeric settings."""
