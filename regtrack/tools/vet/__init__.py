"""`regtrack vet`: what a reviewer would ask of a patch."""
