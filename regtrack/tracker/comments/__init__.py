"""The one writer of comments for issues, and the words for claims."""
