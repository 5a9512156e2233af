"""The posterior moments of functionals: from one cached factor, or from any BoTorch model."""
