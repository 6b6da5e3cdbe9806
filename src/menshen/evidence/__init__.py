"""Pure analyses of a step: what the outputs hold, where each value came from, what the user asked for."""
