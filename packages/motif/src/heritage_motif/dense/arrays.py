"""Small networks as named arrays, for safetensors."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from numpy.typing import NDArray

from heritage_core import ModelError

if TYPE_CHECKING:
    from torch import nn

Arrays: TypeAlias = Mapping[str, NDArray[Any]]
Network = TypeVar("Network", bound="nn.Module")


def arrays_of(network: "nn.Module") -> dict[str, NDArray[Any]]:
    """Its weights in half precision, which halves the file and changes no finding."""
    return {name: x.half().contiguous().numpy() for name, x in network.state_dict().items()}


def with_arrays(network: Network, arrays: Arrays) -> Network:
    """The network with these weights, ready to run."""
    import torch

    try:
        network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
    except RuntimeError as error:
        raise ModelError("a head's weights do not fit its record; copy the model again") from error
    return network.eval().requires_grad_(False)


def prefixed(prefix: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    """The arrays, each under `prefix` and a dot."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    """The inverse of `prefixed`. Arrays under other prefixes are left out."""
    start = f"{prefix}."
    return {name.removeprefix(start): x for name, x in arrays.items() if name.startswith(start)}
