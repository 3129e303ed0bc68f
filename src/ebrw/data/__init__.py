"""Tables in and out, published data sets, trial sequences and stimulus coordinates."""
