"""Section 4.2: choosing a source frame for each part in each output frame."""
