"""Turns the Python of a case into Lua: assignments, calls, operators, comparisons of tensors, subscripts and lambdas.

Subscripts and slices are shifted to count from 1. Other positions are not, since only the op knows which they are.
"""

import ast
import json

NAMESPACES = {"torch": "tycho", "nn": "nn", "F": "F"}
OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "^",
             ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "~", ast.LShift: "<<", ast.RShift: ">>", ast.USub: "-",
             ast.Invert: "~"}
METHODS = {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq", ast.NotEq: "ne",
           ast.MatMult: "matmul"}


class Untranslatable(Exception):
    """The case needs `lua_setup` or `lua_run`."""


def table(entries):
    return "{" + ", ".join(entries) + "}"


def is_namespace(node):
    return is_namespace(node.value) if isinstance(node, ast.Attribute) else getattr(node, "id", "") in NAMESPACES


def call(node):
    arguments = [expression(argument) for argument in node.args]
    if node.keywords:
        arguments.append(table(f'["{word.arg}"] = {expression(word.value)}' for word in node.keywords))
    if isinstance(node.func, ast.Attribute) and not is_namespace(node.func):
        return f"{expression(node.func.value)}:{node.func.attr}({', '.join(arguments)})"
    return f"{expression(node.func)}({', '.join(arguments)})"


def subscript(node):
    match node:
        case ast.Slice(None, None, None):
            return "{}"
        case ast.Slice(lower, upper, step):
            last = f"slice_end({expression(upper)})" if upper else "-1"
            return table([subscript(lower) if lower else "1", last] + ([expression(step)] if step else []))
        case ast.Constant(None):
            return "tycho.newaxis"
        case ast.Constant(value) if value is ...:
            return '"..."'
    return f"position({expression(node)})"


def expression(node):
    match node:
        case ast.Constant(value):
            return "nil" if value is None else json.dumps(value)
        case ast.Name(name):
            return NAMESPACES.get(name, name)
        case ast.Attribute(value, name):
            return f"{expression(value)}.{name}"
        case ast.Call():
            return f"({call(node)})"
        case ast.List(items) | ast.Tuple(items):
            return table("false" if entry == "nil" else entry for entry in map(expression, items))
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if type(op) in METHODS:
            return f"{expression(left)}:{METHODS[type(op)]}({expression(right)})"
        case ast.BinOp(left, op, right):
            return f"({expression(left)} {OPERATORS[type(op)]} {expression(right)})"
        case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
            return f"({OPERATORS[type(op)]}{expression(operand)})"
        case ast.Subscript(value, ast.Tuple(entries)):
            return f"{expression(value)}[{table(map(subscript, entries))}]"
        case ast.Subscript(value, ast.Slice() | ast.Constant(None) as entry):
            return f"{expression(value)}[{table([subscript(entry)])}]"
        case ast.Subscript(value, entry):
            return f"{expression(value)}[{subscript(entry)}]"
        case ast.Lambda(parameters, body):
            return f"(function({', '.join(p.arg for p in parameters.args)}) return {all_results(body)} end)"
    raise Untranslatable(ast.unparse(node))


def all_results(node):
    return call(node) if isinstance(node, ast.Call) else expression(node)


def statement(node):
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Call() as value):
            return f"{', '.join(map(expression, targets))} = {call(value)}"
        case ast.Assign([ast.Name() | ast.Attribute() | ast.Subscript() as target], value):
            return f"{expression(target)} = {expression(value)}"
        case ast.Expr(ast.Call() as value):
            return call(value)
        case ast.Return(value):
            return f"return {all_results(value)}"
        case ast.For(ast.Name(name), ast.Call(ast.Name("range"), [count]), body):
            return f"for {name} = 0, {expression(count)} - 1 do {'; '.join(map(statement, body))} end"
    raise Untranslatable(ast.unparse(node))


def returning(source):
    *body, last = ast.parse(source).body
    return body + [ast.Return(last.value) if isinstance(last, ast.Expr) else last]


def to_lua(source, returns=False):
    """With `returns`, the chunk returns the value of the last statement."""
    return "; ".join(map(statement, returning(source) if returns else ast.parse(source).body))


def as_function(source):
    """Compiled Python that defines `timed`, a function that returns the value of the last statement."""
    module = ast.parse("def timed(): pass")
    module.body[0].body = returning(source)
    return compile(ast.fix_missing_locations(module), "case", "exec")
