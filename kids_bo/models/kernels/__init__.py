"""GPyTorch kernels, and the covariance of functionals under them."""
