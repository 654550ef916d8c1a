"""`regtrack compare`: what differs when one repro runs on two builds."""
