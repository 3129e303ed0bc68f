"""Decision rules: from a rate per response to a distribution of responses and their times."""
