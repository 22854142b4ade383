"""The one path from files and frames to feeds.

1. `sources` finds the files, and `formats` opens each as a table of raw cells (`tables`).
2. Its layout (`layouts`, `vendors`) and header decide what each column is (`columns`).
3. A part (`parts`) turns cells into rows of assets (`numbers`, `times`, `books`, `symbols`).
4. `assembly` puts the rows in order, and merges the parts into ticks.
"""
