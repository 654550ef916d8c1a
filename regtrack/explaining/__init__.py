"""From a transition down to the functions behind it."""
