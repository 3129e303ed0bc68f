"""Evidence sources: from stimuli to a rate per response."""
