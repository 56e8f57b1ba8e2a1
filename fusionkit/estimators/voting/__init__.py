"""`DecisionFusion`, and the classifiers that its presets vote with."""
