"""The digest of one function: of its syntax tree, without comments, docstrings, annotations and error messages.

A source counts only if it compiles to the very code that is loaded. Where there is none, as in a REPL or after the file
was edited, the digest is that of the bytecode, which holds for one version of Python.
"""

import ast
import dis
import hashlib
import linecache
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from types import CodeType
from typing import Any, cast

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

IGNORED = {"ctx", "kind", "type_comment", "annotation", "returns", "simple"}  # fields of a node
LOAD_GLOBAL, LOAD_NAME, IMPORT_NAME = (dis.opmap[name] for name in ("LOAD_GLOBAL", "LOAD_NAME", "IMPORT_NAME"))


@dataclass(frozen=True)
class Reading:
    digest: str
    reads: tuple[str, ...]  # names from outside the function
    imports: tuple[str, ...]
    attributes: tuple[str, ...]  # among them, any that it takes from a module


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


@cache
def read(code: CodeType, filename: str) -> Reading:
    """`filename` is there for the cache, since code objects compare equal across files."""
    reads, imports, attributes = set(code.co_freevars), set[str](), set[str]()
    for part in _nested(code):
        attributes.update(part.co_names)
        high = 0
        for operation, low in zip(part.co_code[::2], part.co_code[1::2], strict=True):
            if operation in (LOAD_GLOBAL, LOAD_NAME):
                reads.add(part.co_names[(high | low) >> (operation == LOAD_GLOBAL)])
            elif operation == IMPORT_NAME:
                imports.add(part.co_names[high | low])
            high = (high | low) << 8 if operation == dis.EXTENDED_ARG else 0
    if nodes := _nodes(code, filename):
        names: set[str] = set()
        own = digest([_tree(node, names) for node in nodes])
        reads &= names  # what only an annotation reads differs between versions of Python
    else:
        own = digest(_instructions(code))
    return Reading(own, tuple(sorted(reads)), tuple(sorted(imports)), tuple(sorted(attributes)))


def _nodes(code: CodeType, filename: str) -> list[Function]:
    """The source of `code`. Several lambdas may share a line. A notebook compiles a cell statement by statement."""
    linecache.checkcache(filename)
    for by_statement in (False, True):
        for other, nodes in _functions("".join(linecache.getlines(filename)), by_statement).get(code.co_qualname, ()):
            if _exactly(other) == _exactly(code):
                return nodes
    return []


@cache
def _functions(source: str, by_statement: bool) -> dict[str, list[tuple[CodeType, list[Function]]]]:
    """By qualified name, what `source` compiles to, each with its nodes."""
    found: dict[str, list[tuple[CodeType, list[Function]]]] = {}
    with suppress(SyntaxError, ValueError):
        module, nodes = ast.parse(source), dict[tuple[str, int], list[Function]]()
        for node in ast.walk(module) if "lambda" in source else _statements(module):
            if isinstance(node, Function):
                line = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
                nodes.setdefault((getattr(node, "name", "<lambda>"), line), []).append(node)
        units: list[Any] = [ast.Module([statement], []) for statement in module.body] if by_statement else [source]
        for unit in units:
            for code in _nested(compile(unit, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)):
                found.setdefault(code.co_qualname, []).append(
                    (code, nodes.get((code.co_name, code.co_firstlineno), []))
                )
    return found


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    for name in ("body", "orelse", "handlers", "finalbody", "cases"):
        for child in getattr(node, name, ()):
            yield child
            yield from _statements(child)


def _tree(node: Any, names: set[str]) -> Any:
    """Fields that are empty are left out, so the fields that a newer Python adds change nothing."""
    kind = type(node)
    if kind is ast.Name:
        names.add(node.id)
        return node.id
    if kind is ast.Constant:
        return (node.value,)
    if kind is list:
        return [_tree(item, names) for item in node if not _says_nothing(item)]
    if not isinstance(node, ast.AST):
        return node
    if kind is ast.Raise:
        return "raise"
    if kind is ast.JoinedStr:  # versions of Python cut its text into other pieces
        pieces: Any = cast(ast.JoinedStr, node).values
        return "".join(str(p.value) if type(p) is ast.Constant else ascii(_tree(p, names)) for p in pieces), "f"
    fields = ((name, getattr(node, name, None)) for name in node._fields if name not in IGNORED)
    return kind.__name__, [(name, _tree(value, names)) for name, value in fields if value not in (None, [])]


def _says_nothing(node: Any) -> bool:
    return type(node) is ast.Expr and type(node.value) is ast.Constant


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _exactly(code: CodeType) -> Any:
    """All of `code` but its line numbers."""
    constants = [_exactly(item) if isinstance(item, CodeType) else _constant(item) for item in code.co_consts]
    return code.co_code, code.co_names, code.co_varnames, code.co_freevars, code.co_exceptiontable, constants


def _instructions(code: CodeType) -> Any:
    """The bytecode, without what docstrings and line breaks leave in it."""
    steps = [step for step in dis.get_instructions(code) if step.opname not in ("NOP", "EXTENDED_ARG")]

    def argument(step: dis.Instruction) -> Any:
        if step.opcode in dis.hasjrel:
            return sum(other.offset < step.argval for other in steps)
        return _instructions(step.argval) if isinstance(step.argval, CodeType) else _constant(step.argval)

    # Python 3.11 gives no value for the names of keyword arguments, which are among the tuples.
    keywords = [item for item in code.co_consts if isinstance(item, tuple)]
    return code.co_varnames, code.co_argcount, keywords, [(step.opname, argument(step)) for step in steps]


def _constant(value: Any) -> str:
    return ascii(sorted(map(ascii, value))) if isinstance(value, frozenset) else ascii(value)
