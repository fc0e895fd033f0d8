"""Better numbers for a table of noisy estimates."""
