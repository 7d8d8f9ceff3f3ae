"""What an experimenter declares: factors, responses, block, goals and constraints."""
