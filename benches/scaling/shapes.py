"""Programs of any size, in the shapes that make a naive compiler quadratic.

Each shape gives the lines of a function `@f`, which runs on the host or in each thread of a kernel.
It has a number `%x0`, a condition `%c`, a trip count `%n` of 1, and a buffer `%m` whose element `%i`
is its own. None of these is a constant. Lines that define symbols go beside the function.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

Lines = Iterator[str]
MEMORY = "memref<?xi32>"
PARAMETERS = f"i32, i1, index, {MEMORY}, index"
THREADS = 32


@dataclass(frozen=True)
class Shape:
    lines: Callable[[int], Lines]
    size: int
    needs_kernel: bool

    def on_host(self, size: int, calls: int) -> str:
        """A function that is called more than once is worth optimizing."""
        call = f"%r{{0}} = func.call @f(%x0, %c, %n, %m, %zero) : ({PARAMETERS}) -> i32 vector.print %r{{0}} : i32"
        return self.module(size, "\n".join([arguments("%zero"), *map(call.format, range(calls))]))

    def in_kernel(self, size: int) -> str:
        launch = f"""
            gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
                       threads(%i, %ty, %tz) in (%sx = %threads, %sy = %one, %sz = %one) {{
              {arguments("%i")}
              %r = func.call @f(%x0, %c, %n, %m, %i) : ({PARAMETERS}) -> i32
              {store("%r")}
              gpu.terminator
            }}
            %result = memref.load %m[%one] : {MEMORY}
            vector.print %result : i32"""
        return self.module(size, launch)

    def module(self, size: int, main: str) -> str:
        symbols: list[str] = []
        body: list[str] = []
        for line in self.lines(size):
            (symbols if line.startswith(("func.func", "memref.global")) else body).append(line + "\n")
        return f"""{"".join(symbols)}
            memref.global @data : memref<{THREADS}xi32> = dense<{[3, 5, 7, 8] * (THREADS // 4)}>
            func.func @f(%x0: i32, %c: i1, %n: index, %m: {MEMORY}, %i: index) -> i32 attributes {{no_inline}} {{
              %zero = arith.constant 0 : index
              %one = arith.constant 1 : index
              {"".join(body)}
            }}
            func.func @main() {{
              %zero = arith.constant 0 : index
              %one = arith.constant 1 : index
              %threads = arith.constant {THREADS} : index
              %data = memref.get_global @data : memref<{THREADS}xi32>
              %m = memref.cast %data : memref<{THREADS}xi32> to {MEMORY}
              {main}
              return
            }}"""


SHAPES: dict[str, Shape] = {}


def shape(size: int, needs_kernel: bool = False) -> Callable[[Callable[[int], Lines]], None]:
    def register(lines: Callable[[int], Lines]) -> None:
        SHAPES[lines.__name__.replace("_", " ")] = Shape(lines, size, needs_kernel)

    return register


def arguments(element: str) -> str:
    return f"""%x0 = memref.load %m[{element}] : {MEMORY}
        %c = arith.trunci %x0 : i32 to i1
        %wide = arith.index_castui %x0 : i32 to index
        %n = arith.minui %wide, %one : index"""


def step(k: int) -> str:
    """Computes the next `%x`, in a way that does not fold."""
    return f"%x{k + 1} = arith.muli %x{k}, %x0 : i32"


def store(value: str) -> str:
    return f"memref.store {value}, %m[%i] : {MEMORY}"


def load(value: str) -> str:
    return f"{value} = memref.load %m[%i] : {MEMORY}"


def equals(k: int) -> str:
    """Defines a condition `%t`, which is false in most runs."""
    return f"%k{k} = arith.constant {k + 100} : i32 %t{k} = arith.cmpi eq, %x{k}, %k{k} : i32"


def done(value: str) -> str:
    return f"return {value} : i32"


def cases(size: int, target: str) -> str:
    return "".join(f", {k}: {target.format(k)}" for k in range(size))


@shape(100_000)
def uses_of_one_value(size: int) -> Lines:
    yield from map(step, range(size))
    yield done(f"%x{size}")


@shape(100_000)
def constants(size: int) -> Lines:
    for k in range(size):
        yield f"%k{k} = arith.constant {k} : i32 %x{k + 1} = arith.{('xori', 'addi')[k % 2]} %x{k}, %k{k} : i32"
    yield done(f"%x{size}")


@shape(100_000)
def types(size: int) -> Lines:
    for k in range(size):
        ty = f"memref<1xi32, strided<[{k + 1}]>>"
        yield f"%v{k} = memref.reinterpret_cast %m to offset: [0], sizes: [1], strides: [{k + 1}] : {MEMORY} to {ty}"
    yield done("%x0")


@shape(100_000)
def functions(size: int) -> Lines:
    for k in range(size):
        yield f"func.func private @g{k}(%x0: i32) -> i32 {{ {step(0)} {done('%x1')} }}"
        yield f"%x{k + 1} = func.call @g{k}(%x{k}) : (i32) -> i32"
    yield done(f"%x{size}")


@shape(10_000)
def calls_in_a_chain(size: int) -> Lines:
    for k in range(size):
        call = f"%x1 = func.call @g{k + 1}(%x0) : (i32) -> i32"
        yield f"func.func private @g{k}(%x0: i32) -> i32 {{ {call} {step(1)} {done('%x2')} }}"
    yield f"func.func private @g{size}(%x0: i32) -> i32 {{ {done('%x0')} }}"
    yield f"%r = func.call @g0(%x0) : (i32) -> i32 {done('%r')}"


@shape(10_000)
def live_values(size: int) -> Lines:
    for k in range(size):
        yield f"{load(f'%v{k}')} %w{k} = arith.addi %v{k}, %x0 : i32 {store(f'%w{k}')}"
    for k in range(size):
        yield f"%x{k + 1} = arith.xori %x{k}, %v{size - 1 - k} : i32"
    yield done(f"%x{size}")


@shape(10_000)
def carried_values(size: int) -> Lines:
    inits, results = ", ".join(f"%a{k} = %x0" for k in range(size)), ", ".join(["i32"] * size)
    yield f"%r:{size} = scf.for %j = %zero to %n step %one iter_args({inits}) -> ({results}) {{"
    for k in range(size):
        yield f"%b{k} = arith.muli %a{k}, %a{(k + 1) % size} : i32"
    yield f"scf.yield {', '.join(f'%b{k}' for k in range(size))} : {results} }} {done('%r#0')}"


@shape(10_000)
def divisions(size: int) -> Lines:
    for k in range(size):
        yield f"%d{k} = arith.divsi %x0, %x{k} : i32 %x{k + 1} = arith.addi %x{k}, %d{k} : i32"
    yield done(f"%x{size}")


@shape(10_000)
def gathers(size: int) -> Lines:
    for k in range(size):
        yield f"%j{k} = arith.index_cast %x{k} : i32 to index %x{k + 1} = memref.load %m[%j{k}] : {MEMORY}"
    yield f"%r = arith.minui %x{size}, %x0 : i32 %s = arith.maxui %r, %x0 : i32 {done('%s')}"


@shape(10_000)
def variables_in_a_loop(size: int) -> Lines:
    for k in range(size):
        yield f"%a{k} = memref.alloca() : memref<i32> memref.store %x0, %a{k}[] : memref<i32>"
    yield "scf.for %j = %zero to %n step %one {"
    for k in range(size):
        yield f"scf.if %c {{ %v = memref.load %a{k}[] : memref<i32> %w = arith.muli %v, %x0 : i32"
        yield f"memref.store %w, %a{(k + 1) % size}[] : memref<i32> }}"
    yield f"}} %r = memref.load %a0[] : memref<i32> {done('%r')}"


@shape(10_000)
def affine_applies(size: int) -> Lines:
    yield "affine.for %j0 = 0 to 1 {"
    for k in range(size):
        yield f"%q{k} = affine.apply affine_map<(d0) -> (d0 floordiv {k + 2})>(%j{k // 2})"
        yield f"%j{k + 1} = affine.apply affine_map<(d0, d1)[s0] -> (d0 - d1 + s0)>(%j{k}, %q{k})[%n]"
    yield f"%r = arith.index_cast %j{size} : index to i32 {store('%r')} }} {done('%x0')}"


@shape(10_000)
def stack_buffers(size: int) -> Lines:
    for k in range(size):
        yield f"%a{k} = memref.alloca() : memref<32xi32> memref.store %x{k}, %a{k}[%n] : memref<32xi32>"
        yield f"%v{k} = memref.load %a{k}[%one] : memref<32xi32> %x{k + 1} = arith.muli %v{k}, %x0 : i32"
    yield done(f"%x{size}")


@shape(10_000)
def checked_offsets(size: int) -> Lines:
    yield "%never = arith.cmpi eq, %n, %zero : index scf.if %never {"
    for k in range(size):
        yield f"%k{k} = arith.constant {k} : index %j{k} = arith.addi %i, %k{k} : index"
        yield f"%v{k} = memref.load %m[%j{k}] : {MEMORY} %x{k + 1} = arith.addi %x{k}, %v{k} : i32"
    yield f"{store(f'%x{size}')} }} {done('%x0')}"


@shape(100_000)
def blocks(size: int) -> Lines:
    for k in range(size):
        yield f"cf.br ^b{k} ^b{k}: {step(k)}"
    yield done(f"%x{size}")


@shape(100_000)
def early_exits(size: int) -> Lines:
    for k in range(size):
        yield f"{equals(k)} cf.cond_br %t{k}, ^exit(%x{k} : i32), ^b{k} ^b{k}: {step(k)}"
    yield f"{done(f'%x{size}')} ^exit(%r: i32): {done('%r')}"


@shape(10_000)
def rungs_of_a_ladder(size: int) -> Lines:
    for k in range(size):
        yield f"{equals(k)} cf.cond_br %t{k}, ^undo{k}, ^b{k} ^b{k}: {step(k)}"
    yield f"cf.br ^undo{size - 1}"
    for k in reversed(range(size)):
        yield f"^undo{k}: {store(f'%x{k}')} " + (f"cf.br ^undo{k - 1}" if k else done("%x0"))


@shape(10_000)
def conditionals(size: int) -> Lines:
    for k in range(size):
        yield f"{equals(k)} %x{k + 1} = scf.if %t{k} -> i32 {{ {store(f'%x{k}')} scf.yield %x0 : i32 }}"
        yield f"else {{ %y = arith.muli %x{k}, %x0 : i32 scf.yield %y : i32 }}"
    yield done(f"%x{size}")


@shape(10_000)
def loops(size: int) -> Lines:
    for k in range(size):
        yield f"%x{k + 1} = scf.for %j = %zero to %n step %one iter_args(%a = %x{k}) -> i32 {{"
        yield f"{load('%v')} %b = arith.addi %a, %v : i32 scf.yield %b : i32 }}"
    yield done(f"%x{size}")


@shape(10_000)
def entries_of_a_loop(size: int) -> Lines:
    yield f"cf.switch %x0 : i32, [default: ^exit{cases(size, '^b{}')}]"
    for k in range(size):
        yield f"^b{k}: {load(f'%x{k + 1}')} {equals(k + 1)} cf.cond_br %t{k + 1}, ^b{(k + 1) % size}, ^exit"
    yield f"^exit: {done('%x0')}"


@shape(10_000)
def exits_of_a_loop(size: int) -> Lines:
    yield "cf.br ^head(%x0 : i32) ^head(%x1: i32):"
    for k in range(1, size):
        yield f"{equals(k)} cf.cond_br %t{k}, ^exit{k}, ^b{k} ^exit{k}: {store(f'%x{k}')} {done(f'%x{k}')}"
        yield f"^b{k}: {step(k)}"
    yield f"{equals(size)} cf.cond_br %t{size}, ^head(%x{size} : i32), ^end ^end: {done('%x0')}"


@shape(100_000)
def switch_cases(size: int) -> Lines:
    yield f"cf.switch %x0 : i32, [default: ^exit(%x0 : i32){cases(size, '^b{}(%x0 : i32)')}]"
    for k in range(size):
        yield f"^b{k}(%a{k}: i32): %k{k} = arith.constant {k} : i32 %y{k} = arith.muli %a{k}, %k{k} : i32"
        yield f"cf.br ^exit(%y{k} : i32)"
    yield f"^exit(%r: i32): {done('%r')}"


@shape(10_000)
def falling_cases(size: int) -> Lines:
    yield f"cf.switch %x0 : i32, [default: ^b{size}(%x0 : i32){cases(size, '^b{}(%x0 : i32)')}]"
    for k in range(size):
        yield f"^b{k}(%a{k}: i32): %y{k} = arith.muli %a{k}, %x0 : i32 cf.br ^b{k + 1}(%y{k} : i32)"
    yield f"^b{size}(%r: i32): {done('%r')}"


@shape(100_000)
def index_switch_cases(size: int) -> Lines:
    yield "%key = arith.index_cast %x0 : i32 to index %r = scf.index_switch %key -> i32"
    for k in range(size):
        yield f"case {k} {{ %k = arith.constant {k * k % 1009} : i32 scf.yield %k : i32 }}"
    yield f"default {{ scf.yield %x0 : i32 }} {done('%r')}"


def nests(depth: int, opening: Callable[[int], str], count: int) -> Lines:
    for _ in range(count):
        yield from map(opening, range(depth))
        yield f"{store(f'%x{depth}')} {'}' * depth}"
    yield done("%x0")


@shape(250)
def nested_conditionals(depth: int) -> Lines:
    return nests(depth, lambda k: f"scf.if {f'%t{k}' if k else '%c'} {{ {step(k)} {equals(k + 1)}", count=20)


@shape(250)
def nested_loops(depth: int) -> Lines:
    return nests(depth, lambda k: f"scf.for %j{k} = %zero to %n step %one {{ {load(f'%x{k + 1}')}", count=20)


@shape(100, needs_kernel=True)
def nested_loops_with_barriers(depth: int) -> Lines:
    """Each thread has its own trip count."""
    return nests(depth, lambda k: f"scf.for %j{k} = %zero to %n step %one {{ {step(k)} gpu.barrier", count=5)


@shape(10_000, needs_kernel=True)
def barriers(size: int) -> Lines:
    for k in range(size):
        yield f"{step(k)} {store(f'%x{k + 1}')} gpu.barrier"
    yield done(f"%x{size}")


@shape(1_000, needs_kernel=True)
def reductions(size: int) -> Lines:
    for k in range(size):
        yield f"%s{k} = gpu.all_reduce add %x{k} uniform {{}} : (i32) -> i32"
        yield f"%x{k + 1} = arith.addi %s{k}, %x0 : i32"
    yield done(f"%x{size}")
