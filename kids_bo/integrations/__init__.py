"""Our methods inside Ax, Badger, Optuna and Xopt. Each has a module, which needs its extra."""
