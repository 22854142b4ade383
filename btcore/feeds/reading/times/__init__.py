"""Time columns, however they are written, as UTC nanoseconds."""
