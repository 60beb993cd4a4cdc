"""A policy as an ONNX model, of standard operators, in which every tensor has a row for each member of the batch."""

import json
from importlib.metadata import version
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from advisor.exporting.graph import Tensor, in_order
from advisor.exporting.policy_graph import description_of, graph_of
from advisor.policies.policy import Policy

_OPSET, _IR_VERSION = 18, 8  # of 2022, so that older runtimes load it
_OPERATORS = {
    **{"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "less": "Less", "equal": "Equal"},
    **{"where": "Where", "maximum": "Max", "minimum": "Min", "sqrt": "Sqrt", "exp": "Exp", "log": "Log"},
    **{"tanh": "Tanh", "floor": "Floor", "rint": "Round", "absolute": "Abs"},
}
_REDUCTIONS = {"sum": "ReduceSum", "max": "ReduceMax", "min": "ReduceMin"}


def onnx_model(policy: Policy) -> bytes:
    graph, builder = graph_of(policy, samples=policy.stochastic), _Builder()
    for tensor in in_order(list(graph.outputs.values())):
        builder.names[tensor] = builder.translated(tensor)
    builder.nodes += [
        helper.make_node("Identity", [builder.names[each]], [name]) for name, each in graph.outputs.items()
    ]
    inputs, outputs = (
        [helper.make_tensor_value_info(name, _type(each), ["batch", each.size]) for name, each in side.items()]
        for side in (graph.inputs, graph.outputs)
    )
    model = helper.make_model(
        helper.make_graph(builder.nodes, "policy", inputs, outputs, list(builder.constants.values())),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="rl-advisor",
        producer_version=version("rl-advisor"),
    )
    helper.set_model_props(model, {key: json.dumps(value) for key, value in description_of(policy).items()})
    return model.SerializeToString()


def _type(tensor: Tensor) -> int:
    return helper.np_dtype_to_tensor_dtype(tensor.dtype)


class _Builder:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: dict[Any, TensorProto] = {}
        self.names: dict[Tensor, str] = {}

    def translated(self, tensor: Tensor) -> str:
        operation, data, operands = tensor.operation, tensor.data, [self.names[each] for each in tensor.operands]
        if operation in _OPERATORS:
            return self._node(_OPERATORS[operation], *operands)
        if operation in _REDUCTIONS:
            groups = self._shaped(operands[0], tensor.size, data)
            return self._node(_REDUCTIONS[operation], groups, self._constant([2]), keepdims=0)
        match operation:
            case "input":
                return data
            case "constant":
                return self._constant(data)
            case "cast":
                return self._cast(operands[0], _type(tensor))
            case "gather":
                return self._node("Gather", operands[0], self._constant(data), axis=1)
            case "take":
                return self._node("GatherElements", operands[0], self._cast(operands[1], TensorProto.INT64), axis=1)
            case "lookup":
                return self._node("Gather", self._constant(data), self._cast(operands[0], TensorProto.INT64))
            case "join":
                return self._node("Concat", *operands, axis=1)
            case "cumsum":
                return self._node("CumSum", operands[0], self._constant(1))
            case "argmax":
                best = self._node("ArgMax", self._shaped(operands[0], tensor.size, data), axis=2, keepdims=0)
                return self._cast(best, TensorProto.DOUBLE)
            case "matmul":
                rows = self._node("Reshape", operands[0], self._constant([-1, len(data)]))
                return self._shaped(self._node("MatMul", rows, self._constant(data)), tensor.size)
        assert operation == "smallest"
        places = self._node("TopK", operands[0], self._constant([tensor.size]), results=2, axis=1, largest=0)
        return self._cast(places, TensorProto.DOUBLE)

    def _node(self, operator: str, *inputs: str, results: int = 1, **attributes: Any) -> str:
        """The name of its last result."""
        names = [f"v{len(self.nodes)}_{place}" for place in range(results)]
        self.nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return names[-1]

    def _constant(self, values: Any) -> str:
        array = np.asarray(values)
        key = array.dtype, array.shape, array.tobytes()
        if key not in self.constants:
            self.constants[key] = numpy_helper.from_array(array, f"c{len(self.constants)}")
        return self.constants[key].name

    def _cast(self, name: str, kind: int) -> str:
        return self._node("Cast", name, to=kind)

    def _shaped(self, name: str, *row: int) -> str:
        return self._node("Reshape", name, self._constant([-1, *row]))
