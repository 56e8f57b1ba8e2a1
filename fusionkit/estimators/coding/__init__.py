"""`FusionClassifier` and `auto`, with the parts that come before and after coding."""
