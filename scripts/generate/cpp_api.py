"""Tensor's methods, and a C++ function for each op whose family's header declares none. They call the op's entry."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from op_table import MODULES, NOTICE, ROOT, Op, Parameter, Signature, signatures_with

SOURCE = ROOT / "src" / "samebits"
HEADER = f"// {NOTICE}\n// clang-format off\n// NOLINTBEGIN\n"
FOOTER = "// NOLINTEND\n"
# A function in namespace samebits cannot have the name of a namespace that is visible there.
NAMESPACES = {"std", "trace"}

TYPES = {
    "Tensor": "const Tensor&",
    "Operand": "const Operand&",
    "Tensors": "const std::vector<Tensor>&",
    "Bool": "bool",
    "Int": "std::int64_t",
    "Real": "double",
    "Scalar": "Scalar",
    "Ints": "const IntList&",
    "SizeList": "const Shape&",
    "Reals": "const std::vector<double>&",
    "Text": "std::string_view",
    "DType": "DType",
    "Device": "Device",
    "Generator": "const Generator&",
}
# These need no std::optional: an undefined tensor and an empty list are None, and a generator has a default.
NULLABLE = {"Tensor", "Ints", "Reals", "Generator"}
RESULTS = {"Tensors": "std::vector<Tensor>", "Bool": "bool"}
# The kinds of argument that convert to each type. The literal 0 is a null pointer, and so converts to a string.
NUMBER = {"number"}
ACCEPTED = {"Operand": {"number", "Tensor"}, "Ints": {"number", "SizeList"}, "Text": {"number", "Text"}}
ACCEPTED |= dict.fromkeys(["Bool", "Int", "Real", "Scalar"], NUMBER)


@dataclass(frozen=True)
class Function:
    name: str
    signature: Signature
    result: str
    fixed: dict[str, str]  # the arguments that are no parameters

    @property
    def parameters(self) -> list[Parameter]:
        return [parameter for parameter in self.signature.parameters if parameter.name not in self.fixed]


def _type(parameter: Parameter) -> str:
    plain = TYPES[parameter.type]
    if not parameter.is_optional or parameter.type in NULLABLE:
        return plain
    return f"const std::optional<{plain.removeprefix('const ').removesuffix('&')}>&"


def _default(parameter: Parameter) -> str | None:
    if parameter.type == "Generator":
        return "default_generator()"
    if parameter.default is None:
        return None
    words = {"None": "{}", "()": "{}", "True": "true", "False": "false"}
    return words.get(parameter.default, parameter.default.replace("'", '"'))


def _defaults(parameters: list[Parameter], is_method: bool) -> list[str | None]:
    # Operand is still incomplete inside class Tensor. In C++ only the last parameters can have defaults.
    defaults = [None if is_method and p.type == "Operand" else _default(p) for p in parameters]
    required = max((i + 1 for i, default in enumerate(defaults) if default is None), default=0)
    return [None] * required + defaults[required:]


def _could_be_confused(a: Function, b: Function) -> bool:
    count = max(_defaults(function.parameters, False).count(None) for function in (a, b))
    if a.name != b.name or count > min(len(a.parameters), len(b.parameters)):
        return False
    pairs = zip(a.parameters[:count], b.parameters[:count], strict=True)
    return all(ACCEPTED.get(p.type, {p.type}) & ACCEPTED.get(q.type, {q.type}) for p, q in pairs)


def _functions(signatures: list[Signature], is_method: bool = False, suffix: str = "") -> list[Function]:
    """An overload that could be taken for an earlier one is left out, as is one whose result has no single type."""

    def candidates(signature: Signature) -> Iterator[Function]:
        fixed = {signature.parameters[0].name: "*this"} if is_method else {}
        for name in signature.names:
            if signature.result != "Any":
                yield Function(name + suffix, signature, RESULTS.get(signature.result, signature.result), fixed)
            elif any(parameter.name == "return_indices" for parameter in signature.parameters):
                yield Function(name, signature, "Tensor", {"return_indices": "false"})
                yield Function(f"{name}_with_indices", signature, "ValuesAndIndices", {"return_indices": "true"})

    kept: list[Function] = []
    for function in (function for signature in signatures for function in candidates(signature)):
        if not any(_could_be_confused(function, earlier) for earlier in kept):
            kept.append(function)
    return kept


def _parameter_list(function: Function, defaults: list[str | None]) -> str:
    items = zip(function.parameters, defaults, strict=True)
    return ", ".join(f"{_type(p)} {p.name}" + (f" = {default}" if default else "") for p, default in items)


def _declaration(function: Function, is_method: bool = False) -> str:
    parameters = _parameter_list(function, _defaults(function.parameters, is_method))
    return f"{function.result} {function.name}({parameters}){' const' if is_method else ''};"


def _definition(function: Function, scope: str, writes_self: bool = False) -> str:
    signature = function.signature
    arguments = ", ".join(
        function.fixed.get(
            p.name, f"none_if_empty({p.name})" if p.is_optional and p.type in {"Ints", "Reals"} else p.name
        )
        for p in signature.parameters
    )
    call = f"call<{function.result}>(entry, {arguments})"
    parameters = _parameter_list(function, [None] * len(function.parameters))
    return (
        f"{function.result} {scope}{function.name}({parameters}){' const' if scope == 'Tensor::' else ''} {{\n"
        f'  static const table::Function& entry = table::function_of("{signature.op}", {signature.position});\n'
        + (f'  return update_("{function.name}", *this, {call});\n' if writes_self else f"  return {call};\n")
        + "}"
    )


def _public_headers() -> list[str]:
    return re.findall(r'#include "samebits/(ops/.*)"', (SOURCE / "samebits.h").read_text(encoding="utf-8"))


def _declared_names() -> set[str]:
    text = "".join((SOURCE / header).read_text(encoding="utf-8") for header in [*_public_headers(), "core/dtype.h"])
    text = re.sub(r"^namespace (internal|detail) \{.*?^\}", "", text, flags=re.MULTILINE | re.DOTALL)
    elementary = re.findall(r"^  X\(\w+, (\w+)\)", (SOURCE / "graph/op.h").read_text(encoding="utf-8"), re.MULTILINE)
    return {*re.findall(r"^\w[\w:<>& ]* (\w+)\(", text, re.MULTILINE), *elementary}  # a macro declares the latter


def files(table: list[Op]) -> dict[Path, str]:
    methods = _functions(signatures_with("method", table), is_method=True)
    writers = _functions(signatures_with("in_place", table), is_method=True, suffix="_")
    definitions = [_definition(method, "Tensor::") for method in methods]
    definitions += [_definition(method, "Tensor::", writes_self=True) for method in writers]

    in_samebits = _declared_names()
    declarations = []
    for form, module in MODULES.items():
        scope = module.replace(".", "::")
        functions = [f for f in _functions(signatures_with(form, table)) if f.name not in NAMESPACES]
        new = [function for function in functions if function.name not in in_samebits or function.signature.prefix]
        shared = sorted({function.name for function in functions if function not in new}) if scope else []
        namespace = f"samebits::{scope}".removesuffix("::")
        lines = [f"using samebits::{name};" for name in shared] + [_declaration(function) for function in new]
        declarations.append("\n".join([f"namespace {namespace} {{", *lines, f"}}  // namespace {namespace}\n"]))
        definitions += [_definition(function, f"{scope}::" if scope else "") for function in new]
        if not scope:
            in_samebits |= {function.name for function in new}

    includes = "".join(f'#include "samebits/{header}"\n' for header in _public_headers())
    bodies = {
        "tensor/methods.inc": "".join(_declaration(method, is_method=True) + "\n" for method in methods + writers),
        "api/functions.h": f"#pragma once\n\n{includes}\n" + "\n".join(declarations),
        "api/functions.cpp": '#include "samebits/api/functions.h"\n\n#include "samebits/api/call.h"\n\n'
        + "\n".join(["namespace samebits {", "using namespace api;", *definitions, "}  // namespace samebits\n"]),
    }
    return {SOURCE / path: HEADER + body + FOOTER for path, body in bodies.items()}
