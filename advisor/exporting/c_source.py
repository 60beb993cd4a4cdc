"""A policy as one file of C99, which needs only libm and allocates nothing."""

import json
import re
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from advisor.exporting.graph import DOUBLE, FLAG, FLOAT, Tensor, in_order
from advisor.exporting.policy_graph import PolicyGraph, description_of, graph_of
from advisor.policies.policy import Policy

_TYPES = {FLOAT: "float", DOUBLE: "double", FLAG: "unsigned char", np.dtype(np.int32): "int_least32_t"}
_ARGUMENTS = {"observation": "observation", "action_mask": "mask", "state": "state", "noise": "noise"}
_EXPRESSIONS = {
    **{"add": "{} + {}", "subtract": "{} - {}", "multiply": "{} * {}", "divide": "{} / {}"},
    **{"less": "{} < {}", "equal": "{} == {}", "where": "{} ? {} : {}", "cast": "{}"},
    **{"maximum": "{0} > {1} ? {0} : {1}", "minimum": "{0} < {1} ? {0} : {1}"},
    **{name: f"{name}({{}})" for name in ("sqrt", "exp", "log", "tanh", "floor", "rint")},
    "absolute": "fabs({})",
}
_FOLDS = {"sum": "{0} + {1}", "max": _EXPRESSIONS["maximum"], "min": _EXPRESSIONS["minimum"]}
_MOST_STACK_BYTES, _PER_LINE = 2**18, 8
_HEADING = """\
/* A policy from rl-advisor. Compile it with -lm.
 *
 * An observation is a row of raw numbers in the order of its space, and an action is in the environment's units.
 * `mask` and `state` may be null where their size is 0. Fill `state` with zeros to start an episode.
 *
{about} */
#include <math.h>
#include <stdint.h>

"""


def c_source(policy: Policy) -> str:
    constants, graphs = dict[tuple[str, bytes], tuple[str, str]](), {"policy_act": graph_of(policy, samples=False)}
    if policy.stochastic:
        graphs["policy_sample"] = graph_of(policy, samples=True)
    functions = [_Function(name, graph, constants) for name, graph in graphs.items()]
    inputs = list(graphs.values())[-1].inputs
    macros = {f"{word.upper()}_SIZE": inputs[name].size if name in inputs else 0 for name, word in _ARGUMENTS.items()}
    macros |= {
        "ACTION_SIZE": policy.interface.actions.size,
        "REENTRANT": int(all(each.uses_stack for each in functions)),
    }
    about = "".join(f" * {key}: {_as_comment(value)}\n" for key, value in description_of(policy).items() if value)
    return "".join(
        [
            _HEADING.format(about=about),
            *(f"#define POLICY_{name} {value}\n" for name, value in macros.items()),
            *(text for _, text in constants.values()),
            *(each.text for each in functions),
        ]
    )


def _as_comment(value: Any) -> str:
    """As JSON, with no sign that could end a comment or begin a trigraph."""
    return re.sub(r"[*?]", lambda sign: f"\\u{ord(sign[0]):04x}", json.dumps(value))


def _literals(values: np.ndarray) -> list[str]:
    digits = "{:.9g}" if values.dtype == FLOAT else "{:.17g}"
    return [digits.format(value).replace("inf", "INFINITY").replace("nan", "NAN") for value in values.tolist()]


class _Function:
    """Each operation is a loop. An array is used again once nothing will read it."""

    def __init__(self, name: str, graph: PolicyGraph, constants: dict[tuple[str, bytes], tuple[str, str]]) -> None:
        self._constants, self._names = constants, dict[Tensor, str]()
        tensors, lines, arrays = list(in_order(list(graph.outputs.values()))), [], list[tuple[str, Tensor]]()
        readers = Counter([*(operand for each in tensors for operand in each.operands), *graph.outputs.values()])
        free: dict[tuple[Any, int], list[str]] = defaultdict(list)
        for tensor in tensors:
            if tensor.operation in ("input", "constant"):
                self._names[tensor] = (
                    _ARGUMENTS[tensor.data] if tensor.operation == "input" else self._constant(tensor.data)
                )
                continue
            if not (spare := free[tensor.dtype, tensor.size]):
                arrays.append((f"v{len(arrays)}", tensor))
                spare.append(arrays[-1][0])
            self._names[tensor] = spare.pop()
            lines += self._statements(tensor)
            for operand in tensor.operands:
                readers[operand] -= 1
                if not readers[operand] and operand.operands:
                    free[operand.dtype, operand.size].append(self._names[operand])
        for key, result in graph.outputs.items():
            lines.append(_each(result.size, f"{key.removeprefix('next_')}[i] = {self._names[result]}[i];"))
        self.uses_stack = sum(each.size * each.dtype.itemsize for _, each in arrays) <= _MOST_STACK_BYTES
        storage = "" if self.uses_stack else "static "
        lines[:0] = [f"{storage}{_TYPES[each.dtype]} {array}[{each.size}];" for array, each in arrays]
        lines += [f"(void){word};" for word in ("mask", "state")]
        noise = "const float *noise, " if "noise" in graph.inputs else ""
        head = f"void {name}(const float *observation, const unsigned char *mask, float *state, {noise}float *action)"
        self.text = f"\n{head};\n\n{head}\n{{\n" + "".join(f"    {line}\n" for line in lines) + "}\n"

    def _constant(self, values: np.ndarray) -> str:
        key = _TYPES[values.dtype], values.tobytes()
        if key not in self._constants:
            name, words = f"policy_c{len(self._constants)}", _literals(values.ravel())
            rows = ",\n    ".join(", ".join(words[at : at + _PER_LINE]) for at in range(0, len(words), _PER_LINE))
            self._constants[key] = name, f"\nstatic const {key[0]} {name}[{values.size}] = {{\n    {rows}\n}};\n"
        return self._constants[key][0]

    def _statements(self, tensor: Tensor) -> list[str]:
        operation, own, size, group = tensor.operation, self._names[tensor], tensor.size, tensor.data
        first, *rest = names = [self._names[operand] for operand in tensor.operands]
        width = tensor.operands[0].size
        if operation in _EXPRESSIONS:
            cells = [
                f"{name}[{'i' if each.size > 1 else 0}]" for name, each in zip(names, tensor.operands, strict=True)
            ]
            is_flag = operation == "cast" and tensor.operands[0].dtype == FLAG
            return [_each(size, f"{own}[i] = {_EXPRESSIONS[operation].format(*cells)}{' != 0' * is_flag};")]
        if operation in _FOLDS:
            fold = _FOLDS[operation].format(f"{own}[i]", f"{first}[i * {group} + j]")
            return [
                _each(size, f"{{ {own}[i] = {first}[i * {group}]; {_each(group, f'{own}[i] = {fold};', 'j', 1)} }}")
            ]
        match operation:
            case "gather" if (np.diff(tensor.data) == 1).all():
                return [_each(size, f"{own}[i] = {first}[{tensor.data[0]} + i];")]
            case "gather":
                return [_each(size, f"{own}[i] = {first}[{self._constant(tensor.data.astype(np.int32))}[i]];")]
            case "take":
                return [_each(size, f"{own}[i] = {first}[{_place(rest[0], width)}];")]
            case "lookup":
                return [_each(size, f"{own}[i] = {self._constant(tensor.data)}[{_place(first, tensor.data.size)}];")]
            case "join":
                starts = np.cumsum([0, *(each.size for each in tensor.operands)])
                parts = zip(names, tensor.operands, starts, strict=False)
                return [_each(each.size, f"{own}[{start} + i] = {name}[i];") for name, each, start in parts]
            case "cumsum":
                return [_each(size, f"{own}[i] = {first}[i] + (i ? {own}[i - 1] : 0);")]
            case "argmax":
                better = _each(group, f"best = {first}[i * {group} + j] > {first}[i * {group} + best] ? j : best;", "j")
                return [_each(size, f"{{ long best = 0; {better} {own}[i] = best; }}")]
            case "matmul":
                (rows, columns), matrix = tensor.data.shape, self._constant(tensor.data)
                product = f"{own}[i / {rows} * {columns} + j] += {first}[i] * {matrix}[i % {rows} * {columns} + j];"
                return [_each(size, f"{own}[i] = 0;"), _each(width, _each(columns, product, "j"))]
        assert operation == "smallest"
        return [
            _each(width, "{"),
            f"    long j = i < {size} ? i : {size};",
            f"    for (; j > 0 && {first}[(long){own}[j - 1]] > {first}[i]; j--)",
            f"        if (j < {size}) {own}[j] = {own}[j - 1];",
            f"    if (j < {size}) {own}[j] = i;",
            "}",
        ]


def _each(count: int, statement: str, index: str = "i", start: int = 0) -> str:
    return f"for (long {index} = {start}; {index} < {count}; {index}++) {statement}"


def _place(name: str, count: int) -> str:
    """Inside the array, even after an observation that is NaN."""
    return f"{name}[i] >= 0 && {name}[i] < {count} ? (long){name}[i] : 0"
