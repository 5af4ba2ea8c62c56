"""The fraud model: its features, its training, its report and its scores."""
