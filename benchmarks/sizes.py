"""With SMOKE_TEST in the environment, every benchmark is tiny. Its figures then mean nothing."""

import os

IS_SMOKE_TEST = "SMOKE_TEST" in os.environ


def size(full, tiny):
    return tiny if IS_SMOKE_TEST else full
