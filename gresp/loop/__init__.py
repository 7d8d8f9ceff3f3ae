"""The closed loop: propose a run, carry it out with a command, record it."""
