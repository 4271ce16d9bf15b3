"""A group of real processes, the faults that can befall it, and the checks that nothing is lost."""
