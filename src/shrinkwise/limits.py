"""Sizes past which input is refused, because it is far more likely a mistake than a table."""

COVARIATE_COLUMNS = 2_000
MODEL_FILE_BYTES = 512 * 2**20
