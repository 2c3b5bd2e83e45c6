"""The keys of every result, as types: an audit builds these, a page reads them, and mypy checks both.

At run time they are plain dicts, as `--json` prints them. A key that is NotRequired is absent from the results
that an earlier release stored. Nothing here imports torch.
"""
