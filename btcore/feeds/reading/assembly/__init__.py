"""Parts put in order and merged into ticks. Reading into memory and streaming both end here."""
