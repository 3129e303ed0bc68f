"""Models: an evidence source paired with a decision rule."""
