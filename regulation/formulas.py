"""Researchers' formulas and conditions, through a restricted evaluator."""

import ast
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice, product
from math import inf
from typing import Any

from simpleeval import InvalidExpression, SimpleEval

# No attributes, powers or shifts: a formula is small arithmetic and cannot run for long.
_ALLOWED = (
    *(ast.Expression, ast.Constant, ast.Name, ast.Load, ast.Call, ast.IfExp, ast.Compare, ast.BoolOp),
    *(ast.BinOp, ast.UnaryOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Mod, ast.USub, ast.UAdd, ast.Not),
    *(ast.And, ast.Or, ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.In, ast.NotIn),
)
_LONGEST = 1000
_MOST_COMBINATIONS = 3**6


class FormulaError(ValueError):
    """A formula cannot be read or computed."""


def sign(value: float) -> int:
    return (value > 0) - (value < 0)


_FUNCTIONS = {"sign": sign, "abs": abs, "min": min, "max": max}


def suggest(name: str, known: Collection[str]) -> str:
    """How to mend a name that is not among `known`."""
    close = get_close_matches(name.lower(), list(known), n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(known) or 'none yet'}."


class _JoinFields(ast.NodeTransformer):
    """`goal.what` becomes one name, so that no attribute of any object is ever read."""

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        if isinstance(node.value, ast.Name):
            return ast.Name(f"{node.value.id}.{node.attr}", ast.Load())
        return node


@lru_cache(maxsize=1024)
def _parse(formula: str) -> ast.expr:
    if len(formula) > _LONGEST:
        raise FormulaError(f"a formula can have at most {_LONGEST} characters.")
    try:
        tree: ast.Expression | None = _JoinFields().visit(ast.parse(formula.strip(), mode="eval"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        tree = None
    if tree is None or not all(isinstance(node, _ALLOWED) for node in ast.walk(tree)):
        raise FormulaError(
            f"'{formula}' is not a formula. Use names, numbers, + - * /, comparisons (== < >), "
            "and, or, not, 'x if condition else y', sign, abs, min and max."
        )
    return tree.body


def names_in(formula: str) -> set[str]:
    return {node.id for node in ast.walk(_parse(formula)) if isinstance(node, ast.Name)} - set(_FUNCTIONS)


def check_formula(formula: str, known: Collection[str], where: str) -> None:
    try:
        unknown = sorted(names_in(formula) - set(known))
    except FormulaError as error:
        raise FormulaError(f"{where}: {error}") from None
    if unknown:
        raise FormulaError(f"{where}: '{unknown[0]}' is not known here. {suggest(unknown[0], known)}")


def check_computable(
    formula: str, values: Mapping[str, Sequence[Any]], where: str, number: bool = True
) -> None:
    """Compute the formula on combinations of the values that its names can take, a bounded number of them."""
    names = sorted(names_in(formula))
    for combination in islice(product(*(values[name] for name in names)), _MOST_COMBINATIONS):
        given = dict(zip(names, combination, strict=True))
        try:
            (evaluate_number if number else evaluate)(formula, given)
        except FormulaError as error:
            case = ", ".join(f"{name} = {value!r}" for name, value in given.items())
            raise FormulaError(
                f"{where}: {error}" + (f" That happens with {case}." if case else "")
            ) from None


def evaluate(formula: str, names: Mapping[str, Any]) -> Any:
    try:
        return SimpleEval(names=names, functions=_FUNCTIONS).eval(formula, previously_parsed=_parse(formula))
    except (InvalidExpression, ArithmeticError, TypeError, ValueError, RecursionError) as error:
        raise FormulaError(f"'{formula}' cannot be computed: {error}.") from None


def evaluate_number(formula: str, names: Mapping[str, Any]) -> float:
    value = evaluate(formula, names)
    if not isinstance(value, int | float) or not -inf < value < inf:
        raise FormulaError(f"'{formula}' must give a number.")
    return value
