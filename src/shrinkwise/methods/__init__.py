"""Methods: plans that turn summaries of rows into a rule. They see no table and no file."""
