"""From requests to verdicts: admission to the journal, closing and checking runs, recovery and compaction."""
