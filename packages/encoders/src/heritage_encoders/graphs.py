"""Tracing torch code into ONNX, and running ONNX files with onnxruntime."""

import logging
import operator
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

from heritage_core import HeritageError, ModelError, SettingsError
from heritage_core.errors import first_line, is_out_of_memory

if TYPE_CHECKING:
    from torch import Tensor, nn

__all__ = ["export_module", "open_session", "require_onnx"]

_OPSET = 18  # The first whose Resize can filter as Pillow does.
_MAX_BYTES = 2 * 10**9


def require_onnx(*more: str) -> Any:
    """Import onnxruntime with its telemetry off, and `more` of the extra, and return the last."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        return [import_module(name) for name in ("onnxruntime", *more)][-1]
    except ImportError as error:
        raise SettingsError(
            "exporting a model, or storing a torch module in one, needs the 'onnx' extra; run: "
            "pip install onnx onnxruntime onnxscript"
        ) from error


def open_session(model: bytes) -> Any:
    """An onnxruntime session for a serialised `model`, on the CPU and on torch's threads."""
    import torch

    runtime = require_onnx()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    return runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def export_module(
    network: "nn.Module",
    run: Callable[..., Any],
    examples: Sequence["Tensor"],
    sizes: Any = None,
    *,
    optimize: bool = True,
) -> bytes:
    """Trace a function of tensors, and return it as ONNX whose first input is called "input".

    Args:
        network: The module that holds the weights.
        run: The function, which may call the network.
        examples: An example of each input.
        sizes: For each input, the axes that may vary, as `torch.export` takes them.
        optimize: Simplify the graph, which is slow for a large one. onnxruntime does so anyway.
    """
    require_onnx("onnx", "onnxscript")
    import torch

    class Wrapper(torch.nn.Module):
        def forward(self, *inputs: "Tensor") -> Any:
            return run(*inputs)

    wrapper = Wrapper()
    wrapper.network = network
    silenced = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")
            program: Any = torch.onnx.export(
                wrapper.eval(),
                tuple(examples),
                input_names=["input"],
                opset_version=_OPSET,
                dynamic_shapes=sizes and (tuple(sizes),),
                custom_translation_table={
                    torch.ops.aten.sort.stable: _stable_sort,
                    operator.le: _at_most,
                },
                optimize=optimize,
                verbose=False,
            )
    except Exception as error:  # Each stage of the exporter has its own errors.
        if isinstance(error, HeritageError) or is_out_of_memory(error):
            raise
        cause = first_line(error.__cause__ or error)
        raise ModelError(f"torch cannot export {type(network).__name__} ({cause})") from error
    finally:
        logging.disable(silenced)
    if not optimize:  # This much is quick, and removes what onnxruntime would warn of.
        optimizer = require_onnx("onnxscript.optimizer")
        optimizer.fold_constants(program.model, should_fold=lambda _: False)
        optimizer.remove_unused_nodes(program.model)
    model = program.model_proto
    # The exporter notes stack traces, with local paths.
    graph = model.graph
    for part in (model, graph, *graph.node, *graph.value_info, *graph.input, *graph.initializer):
        del part.metadata_props[:]
    if sum(len(tensor.raw_data) for tensor in graph.initializer) > _MAX_BYTES:
        raise ModelError("an ONNX file holds at most 2 GB; train on a smaller encoder")
    return bytes(model.SerializeToString())


def _at_most(size: Any, limit: Any) -> Any:
    """Translate a comparison of sizes. The exporter's own limit for a sum can overflow int64."""
    op = require_onnx("onnxscript").opset18
    return op.LessOrEqual(size, min(limit, sys.maxsize) if isinstance(limit, int) else limit)


def _stable_sort(values: Any, stable: bool, dim: int = -1, descending: bool = False) -> Any:
    """Translate a stable sort, which the exporter lacks, to ONNX's TopK, which is always stable."""
    op = require_onnx("onnxscript").opset18
    count = op.Gather(op.Shape(values), op.Constant(value_ints=[dim]))
    return op.TopK(values, count, axis=dim, largest=descending)
