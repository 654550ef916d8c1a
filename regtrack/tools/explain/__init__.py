"""`regtrack explain`: choose a transition, search its functions, and save the patch."""
