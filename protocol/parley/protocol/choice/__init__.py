"""From options and sheets to a winner. Local and network decisions share all of it."""
