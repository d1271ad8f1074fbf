"""Finds the SQL in the source that writes to a table, whether itself or through a function of `sql/`."""

import ast
import re
from collections import defaultdict
from pathlib import Path

import newsposts_dagster

PACKAGE = Path(newsposts_dagster.__file__).parent
COMPUTED = "{}"  # stands for a value in an f-string
# A restore, or the release of a copy, resets every part's state in one transaction. That makes it no table's owner.
WHOLE_DATABASE = ["after_restore", "start_afresh_here"]

_WRITE = re.compile(
    r"\b(?:INSERT\s+INTO|MERGE\s+INTO|DELETE\s+FROM|TRUNCATE(?:\s+TABLE)?|COPY|(?<!FOR )(?<!KEY )(?<!DO )UPDATE)"
    r"\s+(?:ONLY\s+)?(?:public\.)?([a-z_.]+|\{\})"
)


def strings_in(source):
    """Each string literal, with its line. Docstrings are prose, and are left out."""
    nodes = list(ast.walk(ast.parse(source)))
    skipped = {node.value for node in nodes if isinstance(node, ast.Expr)}
    skipped |= {part for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
    for node in nodes:
        if node in skipped:
            continue
        if isinstance(node, ast.JoinedStr):
            yield node.lineno, "".join(p.value if isinstance(p, ast.Constant) else COMPUTED for p in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
            yield node.lineno, node.value if isinstance(node.value, str) else node.value.decode("latin-1")


def written_by(sql, functions):
    """`functions` maps each SQL function to its body. Triggers are not followed: they belong to their table."""
    tables = set(_WRITE.findall(sql))
    for name in set(re.findall(r"(\w+)\(", sql)) & functions.keys():
        tables |= written_by(functions[name], {other: body for other, body in functions.items() if other != name})
    return tables


def table_writes(db):
    """For each table that is written, the places that write it, as `folder/file.py:line`."""
    query = "SELECT proname, prosrc FROM pg_proc WHERE pronamespace = 'public'::regnamespace AND proname <> ALL(%s)"
    functions = dict(db.all(tuple[str, str], query, [WHOLE_DATABASE]))
    places = defaultdict(list)
    for path in sorted(PACKAGE.rglob("*.py")):
        for line, text in strings_in(path.read_text()):
            for table in written_by(text, functions):
                places[table].append(f"{path.relative_to(PACKAGE)}:{line}")
    return places
