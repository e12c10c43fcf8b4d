"""Non-photorealistic rendering: cartoon, pencil and paint styles."""
