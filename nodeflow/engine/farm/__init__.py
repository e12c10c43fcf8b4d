"""Long-running jobs: batches of files, resumable chunks and clusters."""
