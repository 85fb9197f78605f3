"""From requests to verdicts: the journal, closing runs, and the outputs of each verdict."""
