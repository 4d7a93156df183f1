"""Random tensor programs, spelled in different ways and with planted faults, for testing the diff."""

import dataclasses
import random

import numpy as np

SIZE = 6
FAULTS = ("constant", "rewiring", "flip", "seed")
# {0} and {1} are operands, {c} a constant and {seed} a seed. Every value is SIZE x SIZE.
SOURCES = (
    "torch.randn(6, 6, generator=torch.Generator().manual_seed({seed}))",
    "torch.rand(6, 6, generator=torch.Generator().manual_seed({seed}))",
    "torch.from_numpy(batch({seed} + step))",
)
FILLS = ("torch.zeros(6, 6)", "torch.ones(6, 6)", "torch.full((6, 6), {c})")
OPS = (
    "{0} + {1}",
    "{0} - {1}",
    "{0} * {1}",
    "({0} @ {1}).tanh()",
    "torch.maximum({0}, {1})",
    "torch.where({0} > {1}, {0}, {1} * {c})",
    "torch.cat([{0}, {1}])[3:9]",
    "{0} + {1}.mean(1, keepdim=True)",
    "{0}.clone().add_({1}, alpha={c})",
    "{0} * {c}",
    "{0} + {c}",
    "{0}.tanh()",
    "{0}.sin()",
    "{0}.relu()",
    "{0}.t()",
    "{0}.softmax(1)",
    "F.leaky_relu({0}, {c})",
    "F.layer_norm({0}, (6,), eps={c})",
)
# Each gives its value back, or only looks at it.
PADDING = (
    "{0} = {0}.reshape(-1).reshape(6, 6)",
    "{0} = {0}.clone()",
    "{0} = {0}.t().t()",
    "{0} = {0} * 1.0",
    "{0} = {0}.unsqueeze(0)[0]",
    "log({0}.mean().item())",
    "log({0}.detach().abs().max().item())",
    "{0}.cos()",
)
FLIPS = ("{0} = {0} + torch.from_numpy(one_ulp({0}))", "{0} = {0}.clone(); {0}[next_place({0})] = next_float({0})")


@dataclasses.dataclass(frozen=True)
class Statement:
    template: str
    operands: tuple = ()
    constant: float = 0.0
    seed: int = 0
    flip: str = ""  # a statement to follow it


@dataclasses.dataclass(frozen=True)
class Program:
    statements: tuple
    weights: int  # the first statements, which an optimizer trains; none for a program that only computes
    results: tuple  # the statements that the loss adds up


def generate(rng, trains):
    weights = rng.randint(2, 4) if trains else 0
    statements = [Statement(SOURCES[0], seed=rng.randrange(10**6)) for _ in range(weights)]
    for index in range(weights, rng.randint(15, 45)):
        pool = SOURCES if index < weights + 2 or rng.random() < 0.06 else FILLS if rng.random() < 0.06 else OPS
        template = rng.choice(pool)
        recent = range(max(0, index - 8), index)
        operands = tuple(
            rng.choice(recent if rng.random() < 0.8 else range(index)) for n in "01" if f"{{{n}}}" in template
        )
        statements.append(Statement(template, operands, rng.choice([0.25, 0.5, 0.9, 1.5]), rng.randrange(10**6)))
    used = {operand for statement in statements for operand in statement.operands}
    results = tuple(index for index in range(len(statements)) if index not in used or index < weights)
    return Program(tuple(statements), weights, results)


def plant(rng, program, fault):
    """The program with a fault, and the statement that has it."""
    marker = {"constant": "{c}", "rewiring": "{0}", "flip": "", "seed": "{seed}"}[fault]
    first = program.weights if fault == "flip" else 0
    places = [n for n, statement in enumerate(program.statements) if marker in statement.template and n >= first]
    if not places:
        return program, None
    index = rng.choice(places)
    old = program.statements[index]
    operands = list(old.operands)
    if len(operands) == 2 and rng.random() < 0.25:
        operands.reverse()
    elif operands:
        operands[rng.randrange(len(operands))] = rng.randrange(index)
    changes = {
        "constant": {"constant": old.constant * rng.choice([1.001, 2.0])},
        "rewiring": {"operands": tuple(operands)},
        "flip": {"flip": rng.choice(FLIPS)},
        "seed": {"seed": old.seed + 7},
    }
    statements = list(program.statements)
    statements[index] = dataclasses.replace(old, **changes[fault])
    return dataclasses.replace(program, statements=tuple(statements)), index


def shuffled_order(rng, program):
    """The statements after the weights, in a random order that respects the dataflow."""
    done, waiting = list(range(program.weights)), list(range(program.weights, len(program.statements)))
    while waiting:
        choice = rng.choice([n for n in waiting if set(program.statements[n].operands) <= set(done)])
        waiting.remove(choice)
        done.append(choice)
    return done[program.weights :]


def spell(rng, program, padding):
    """Source with its own names, order and harmless ops, and the line at which each statement's fault would be."""
    names = [f"{rng.choice('abcdefgh')}_{number}" for number in rng.sample(range(1000), len(program.statements))]
    lines, line_of = ["def main():"], {}

    def write(index, indent, suffix=""):
        statement = program.statements[index]
        operands = [names[operand] for operand in statement.operands]
        value = statement.template.format(*operands, c=statement.constant, seed=statement.seed)
        lines.append(f"{indent}{names[index]} = {value}{suffix}")
        if statement.flip:
            lines.append(indent + statement.flip.format(names[index]))
        line_of[index] = len(lines)
        lines.append(f"{indent}witness({index}, {names[index]})")

    for index in rng.sample(range(program.weights), program.weights):
        write(index, "    ", ".requires_grad_()")
    if program.weights:
        trained = ", ".join(rng.sample(names[: program.weights], program.weights))
        lines.append(f"    optimizer = torch.optim.AdamW([{trained}], lr=0.01)")
    lines.append(f"    for step in range({2 if program.weights else 1}):")
    for index in shuffled_order(rng, program):
        write(index, "        ")
        if rng.random() < padding:
            lines.append("        " + rng.choice(PADDING).format(names[index]))
    lines.append(f"        result = torch.stack([{', '.join(names[index] for index in program.results)}])")
    if program.weights:
        lines += [
            f"        {line}" for line in ("optimizer.zero_grad()", "result.sin().sum().backward()", "optimizer.step()")
        ]
    lines += ["        log(result.tolist())", "main()"]
    return "\n".join(lines) + "\n", line_of


def helpers():
    """What the programs call besides their framework."""

    def place(tensor):
        return tuple(int(n) for n in np.unravel_index(np.abs(tensor.detach().numpy()).argmax(), (SIZE, SIZE)))

    def next_float(tensor):
        return float(np.nextafter(tensor.detach().numpy()[place(tensor)], np.float32(np.inf)))

    def one_ulp(tensor):
        bump = np.zeros((SIZE, SIZE), np.float32)
        bump[place(tensor)] = next_float(tensor) - tensor.detach().numpy()[place(tensor)]
        return bump

    return {
        "batch": lambda seed: np.random.default_rng(seed).standard_normal((SIZE, SIZE), dtype=np.float32),
        "log": lambda value: None,
        "next_place": place,
        "next_float": next_float,
        "one_ulp": one_ulp,
    }


def seeded(*parts):
    return random.Random(repr(parts))
