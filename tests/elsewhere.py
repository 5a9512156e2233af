"""A second device, simulated on the CPU, with CUDA's rules for mixing tensors."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

DEVICE = torch.device("cpu", 1)
MOVES = {"to", "cpu", "type_as", "as_tensor", "tensor"}
FOLLOWING_THE_FIRST = {"copy_", "new_tensor", "view_as", "expand_as", "reshape_as"}
INDEXING = {"__getitem__", "__setitem__"}


def is_there(tensor):
    with torch._C.DisableTorchFunction():
        return getattr(tensor.untyped_storage(), "is_there", False)


def put_there(tensor, there=True):
    with torch._C.DisableTorchFunction():
        tensor.untyped_storage().is_there = there


class Elsewhere(TorchFunctionMode):
    """Marks the tensors that are made on `DEVICE` or from such tensors, and raises as CUDA does."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, func.__name__
        leaves = args[:1] if name == "__deepcopy__" else tree_leaves((args, kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
        there = any(map(is_there, tensors))
        if name in ("__get__", "__set__"):
            name = func.__self__.__name__
        if name == "device":
            return DEVICE if there else func(*args)
        if name == "data" and len(args) == 2:
            return func(*args)
        if there and name in ("numpy", "__array__") and not kwargs.get("force"):
            raise RuntimeError("NumPy was given a tensor on the device")
        mixed = there and any(each.ndim and not is_there(each) for each in tensors)
        if name in INDEXING and is_there(args[0]):
            mixed = any(e.ndim and e.is_floating_point() and not is_there(e) for e in tensors)
        if mixed and name not in MOVES | FOLLOWING_THE_FIRST and not name.startswith("_has_"):
            raise RuntimeError(f"{name} got tensors on two devices")
        if name in ("to", "type_as") and len(tensors) > 1:
            there = is_there(tensors[1])
        if name in FOLLOWING_THE_FIRST:
            there = is_there(args[0])
        for leaf in leaves:
            if isinstance(leaf, torch.device):
                there = leaf == DEVICE
        there &= name != "cpu"
        result = func(*args, **kwargs)
        if name == "_parse_to" and there:
            return DEVICE, *result[1:]
        if name in MOVES and any(result is each for each in tensors):
            result = result if is_there(result) == there else result.clone()
        for each in tree_leaves(result):
            if isinstance(each, torch.Tensor):
                put_there(each, there)
        return result
