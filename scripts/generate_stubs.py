"""Writes the type stubs of the ops in Rust's op table. Run it with the package built, after the table changes."""

import math
import re
from pathlib import Path
from typing import Any

from cntk import _cinetik, _table

FOLDER = Path(__file__).resolve().parents[1] / "python/cntk/_table"
IMPORTS = {
    "Sequence": "collections.abc",
    "ArrayLike": "numpy.typing",
    "DTypeLike": "numpy.typing",
    "Axis": "..axis",
    "Function": "..ops.functions",
    "Operand": "..tensor",
}


def declaration(op: Any) -> str:
    parameters = []
    for name, annotation, is_variadic, default in op.parameters:
        text = f"{'*' * is_variadic}{name}: {annotation}"
        for value in default:
            is_literal = (
                value is None or isinstance(value, int | str) or isinstance(value, float) and math.isfinite(value)
            )
            text += f" = {repr(value) if is_literal else '...'}"
        parameters.append(text)
    doc = re.sub(r"\n(?=.)", "\n    ", op.doc.replace("\\", "\\\\").replace('"', '\\"'))
    return f'def {op.name}({", ".join(parameters)}) -> Function:\n    """{doc}"""\n'


def stubs() -> dict[Path, str]:
    """The text of each stub, by its path."""
    texts = {}
    for namespace in _table.MODULES:
        ops = sorted(_cinetik.ops_in(namespace), key=lambda op: op.name)
        imports = "".join(f"from {module} import {name}\n" for name, module in IMPORTS.items())
        header = "# Written by scripts/generate_stubs.py from the op table.\n"
        texts[FOLDER / f"{namespace or 'static'}.pyi"] = "\n".join([header + imports, *map(declaration, ops)])
    return texts


if __name__ == "__main__":
    for path, text in stubs().items():
        path.write_text(text)
