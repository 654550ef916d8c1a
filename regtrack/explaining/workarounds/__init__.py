"""Code to put before a script, so that it runs today with the compiler still on."""
