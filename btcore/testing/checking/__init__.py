"""The check of a strategy.

`needs` works out a `plan`, from which `search` makes a `case` for each feed and tries the `rules`
on it. A case that breaks one goes through `shrinking`, and is printed as an `example`.
"""
