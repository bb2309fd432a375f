"""Patterns: find pieces of a graph, to rewrite or to fuse them.

x = pattern.wildcard("x")
module = pattern.rewrite(-(-x), lambda match: match["x"], module)
"""

from ._language import (
    Match,
    Pattern,
    call,
    call_function,
    constant,
    either,
    optional,
    parameter,
    scalar,
    wildcard,
)
from ._tables import Entry, register, registered, rewrite, unregister

__all__ = [
    "Entry",
    "Match",
    "Pattern",
    "call",
    "call_function",
    "constant",
    "either",
    "optional",
    "parameter",
    "register",
    "registered",
    "rewrite",
    "scalar",
    "unregister",
    "wildcard",
]
