"""A front end on llvmlite. The argument picks a mistake, and `blame:` is as in stories.c."""

import sys

from llvmlite import ir  # type: ignore

I32 = ir.IntType(32)
module = ir.Module()


def begin(name):
    function = ir.Function(module, ir.FunctionType(I32, [I32]), name)
    builder = ir.IRBuilder(function.append_basic_block("entry"))
    slot = builder.alloca(I32, name="self")
    builder.store(function.args[0], slot)
    return builder, slot


builder, stale = begin("first")  # blame: method
builder.ret(builder.load(stale))

builder, own = begin("second")
value = builder.load(stale if sys.argv[1] == "method" else own)  # blame: method
with builder.if_then(builder.icmp_signed("<", value, I32(0))):
    negated = builder.neg(value)  # blame: branch
builder.ret(negated if sys.argv[1] == "branch" else value)  # blame: branch
print(module)
