"""What the user observed, and how it is read from a table into rows."""
