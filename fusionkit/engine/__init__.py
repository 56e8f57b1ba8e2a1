"""Dictionary, then solver and prior alternating with the weighter, then class residuals."""
