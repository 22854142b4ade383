"""The audit: a result's tables, held against books that are derived again from its fills."""
