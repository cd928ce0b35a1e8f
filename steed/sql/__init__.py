"""From SQL text to a typed logical plan. Nothing outside this package sees sqlglot."""
