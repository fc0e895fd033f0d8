from shrinkwise.files import Role

ROLES = {
    "measures": Role.NUMBER | Role.SAME_UNIT,
    "numbers": Role.NUMBER,
    "covariates": Role.COVARIATE,
    "labels": Role.LABEL,
    "spreads": Role.SPREAD,
    "percentages": Role.PERCENT,
}


def named(**lists):
    """The columns to read, from a list of names for each role."""
    columns = {}
    for kind, names in lists.items():
        for name in names:
            columns[name] = columns.get(name, ROLES[kind]) | ROLES[kind]
    return columns
