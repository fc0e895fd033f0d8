"""Data frames of any library, read as arrays and written back."""
