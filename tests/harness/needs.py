"""Which of the tools in tests/tools.txt a test needs."""

import ast
import functools
import re
from pathlib import Path

LINES = Path(__file__).parent.with_name("tools.txt").read_text().splitlines()
WORDS = {row[0]: set(row[3].split(",")) for row in map(str.split, LINES) if row[0] != "#"}


@functools.cache
def definitions(path):
    """The code of each name at the top of a file."""
    found = {}
    for node in ast.parse(path.read_text()).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            node.decorator_list = []  # they have the other cases' parameters
            found[node.name] = ast.unparse(node)
        elif isinstance(node, ast.Assign):
            found |= {ast.unparse(target): ast.unparse(node.value) for target in node.targets}
    return found


def needs(item):
    parameters = list(item.callspec.params.values()) if hasattr(item, "callspec") else []
    words, texts = set(), [item.originalname, repr(parameters), *item.fixturenames]
    while texts:
        for word in set(re.findall(r"\w+", texts.pop())) - words:
            words.add(word)
            table = vars(item.module).get(word)
            rows = [v for k, v in table.items() if k in parameters] if type(table) is dict else []
            texts.append(repr(rows) if rows else definitions(item.path).get(word, ""))
    words = {word.lower() for word in words}
    return {name for name, signs in WORDS.items() if signs & words}
