"""The checks that a trial adds to a script that does not fail by itself, one file each."""
