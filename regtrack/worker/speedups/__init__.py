"""What makes a trial quicker. A trial can always do without, and does if one of these fails."""
