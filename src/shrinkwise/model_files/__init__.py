"""Models on disk. `schema` is the file format, and `migration` brings older files up to it."""
