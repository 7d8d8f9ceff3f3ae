"""Response surfaces: find the best settings of a process, and the next experiments."""
