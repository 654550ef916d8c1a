"""The processes of a trial: how they start, what they may write to, and how they end."""
