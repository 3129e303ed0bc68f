"""The exemplar-based random-walk model of categorization and old-new recognition."""
