"""What can be measured: values, differences, gradients and integrals, and their atoms."""
