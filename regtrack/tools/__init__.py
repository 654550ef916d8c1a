"""What stands on the tracker. A folder holds one command's steps, algorithm, result and view."""
