"""PyTorch's private names stand in one module."""

import ast
from pathlib import Path

import dpsort

PACKAGE = Path(dpsort.__file__).parent


def private_names(source):
    """The dotted names with a private part that are imported from PyTorch, or reached from such an import."""
    nodes, roots, names = list(ast.walk(ast.parse(source))), {"torch"}, []
    for node in nodes:
        for each in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            name = f"{node.module}.{each.name}" if isinstance(node, ast.ImportFrom) else each.name
            if name.partition(".")[0] == "torch":
                roots.add(each.asname or each.name)
                names.append(name)
    for node in nodes:
        if isinstance(node, ast.Attribute):
            names.append(ast.unparse(node))
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "hasattr"):
            names.append(".".join(ast.unparse(each).strip("'") for each in node.args[:2]))
    return {
        name
        for name in names
        if name.partition(".")[0] in roots
        and not name.startswith("torch.ops.dpsort.")
        and any(part.startswith("_") and not part.endswith("__") for part in name.split("."))
    }


def test_each_way_to_a_private_name_is_found():
    source = "from torch._C import a\nfrom torch.autograd import forward_ad as b\nb._c, getattr(torch, '_d'), self._e"
    assert private_names(source) == {"torch._C.a", "b._c", "torch._d"}


def test_one_module_holds_them_all():
    found = {str(path.relative_to(PACKAGE)): private_names(path.read_text()) for path in PACKAGE.rglob("*.py")}
    assert found.pop("arrays/torch_internals.py")
    assert {path: names for path, names in found.items() if names} == {}
