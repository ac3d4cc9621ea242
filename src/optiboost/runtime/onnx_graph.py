"""A builder that assembles an ONNX graph one operator at a time."""

from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np

from optiboost.runtime.memo import Memo
from optiboost.runtime.optional_dependencies import import_optional

ML_DOMAIN = "ai.onnx.ml"
ONNX_RUNTIME_DOMAIN = "com.microsoft"  # Only ONNX Runtime implements the operators of this domain.
_MAX_BYTES = 2 * 10**9  # The message size limit of Protocol Buffers.
_OPSETS = {"": 21, ML_DOMAIN: 5}
_IR_VERSION = 10


class GraphBuilder:
    """Values are referenced by name. An operand that is not a string is added to the graph as a constant."""

    def __init__(self) -> None:
        self._onnx: Any = import_optional("onnx", "onnx")
        helper = self._onnx.helper
        self._model = helper.make_model(
            helper.make_graph([], "optiboost", [], []),
            opset_imports=[helper.make_opsetid(*pair) for pair in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="optiboost",
        )
        self._graph = self._model.graph
        self._used_names = {""}
        self._name_counter = count()
        self._reserved_bytes = 0
        self.text_inputs: dict[int, str] = {}  # the graph input of each text column: strings, rows × 1
        self.text_values: dict[int, str] = {}  # the same, with each missing-value marker replaced by ""
        self.memo = Memo()  # values that several voter groups or learners share

    def reserve_bytes(self, n_bytes: int) -> None:
        """Add `n_bytes` to the size estimate, and raise an error over the limit before the nodes are built."""
        self._reserved_bytes += n_bytes
        if self._reserved_bytes > _MAX_BYTES:
            raise ValueError("This model exceeds the ONNX size limit of 2 GiB. Use fewer voters, rounds or leaves.")

    def _make_unique_name(self, name: str) -> str:
        while name in self._used_names:
            name += "_"
        self._used_names.add(name)
        return name

    def _to_onnx_dtype(self, dtype: Any) -> int:
        return self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def make_tensor(self, array: Any, name: str = "") -> Any:
        return self._onnx.numpy_helper.from_array(np.asarray(array), name)

    def add_constant(self, array: Any) -> str:
        name = self._make_unique_name(f"constant{next(self._name_counter)}")
        self._graph.initializer.append(self.make_tensor(array, name))
        return name

    def add_input(self, name: str, dtype: Any, width: int | str) -> str:
        """Declare a graph input. Declare inputs before other values, so that their names need no suffix."""
        name = self._make_unique_name(name)
        self._graph.input.append(
            self._onnx.helper.make_tensor_value_info(name, self._to_onnx_dtype(dtype), ["N", width])
        )
        return name

    def add_output(self, name: str, value: str, dtype: Any, *shape: int | str) -> None:
        name = self._make_unique_name(name)
        self._graph.node.append(self._onnx.helper.make_node("Identity", [value], [name]))
        self._graph.output.append(
            self._onnx.helper.make_tensor_value_info(name, self._to_onnx_dtype(dtype), ["N", *shape])
        )

    def __call__(self, operator: str, *inputs: Any, domain: str = "", node_name: str = "", **attributes: Any) -> str:
        names = [operand if isinstance(operand, str) else self.add_constant(operand) for operand in inputs]
        result = self._make_unique_name(f"{operator}{next(self._name_counter)}")
        node = self._graph.node.add(op_type=operator, input=names, output=[result], domain=domain)
        if node_name:  # A runtime's error message includes it.
            node.name = self._make_unique_name(f"{node_name} ({result})")
        for name, value in attributes.items():
            if isinstance(value, np.ndarray):  # ONNX's helper checks the type of every item, which is slow.
                node.attribute.add(name=name, type=self._onnx.AttributeProto.INTS, ints=value.astype(int).tolist())
            else:
                node.attribute.append(self._onnx.helper.make_attribute(name, value))
        return result

    def cast(self, value: Any, dtype: Any) -> str:
        return self("Cast", value, to=self._to_onnx_dtype(dtype))

    def repeat_for_rows(self, array: np.ndarray, table: str) -> str:
        shape = self("Concat", self("Shape", table, end=1), list(array.shape), axis=0)
        return self("Expand", array, shape)

    def sum_values(self, values: Iterable[Any]) -> str:
        total, *addends = values
        for value in addends:
            total = self("Add", total, value)
        return total

    def build_model(self, metadata: dict[str, str]) -> Any:
        if any(node.domain == ONNX_RUNTIME_DOMAIN for node in self._graph.node):
            self._model.opset_import.append(self._onnx.helper.make_opsetid(ONNX_RUNTIME_DOMAIN, 1))
        self._onnx.helper.set_model_props(self._model, metadata)
        return self._model
