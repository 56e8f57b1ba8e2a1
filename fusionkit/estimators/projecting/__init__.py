"""`FeatureFusion`, and the nearest-neighbour classifier on its features."""
