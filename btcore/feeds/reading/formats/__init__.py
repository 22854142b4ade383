"""Each way of storing a table, opened as a `Table` of raw cells."""
