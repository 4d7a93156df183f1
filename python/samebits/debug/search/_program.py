"""A script with its arguments, variables and interpreter: one side of a comparison."""

import os
import re
import shlex
import sys
from dataclasses import dataclass, field

from samebits._tooling import _ranks
from samebits._tooling._errors import CommandError
from samebits._tooling._interpreter import split_interpreter
from samebits._tooling._script import Script

_ASSIGNMENT = re.compile(r"[A-Za-z_][A-Za-z0-9_]*=.*", re.DOTALL)
_SHELL_OPERATORS = {"|", "||", "&", "&&", ";", "<", ">", ">>", "2>", "2>&1"}


@dataclass(frozen=True)
class Program:
    script: Script
    variables: dict[str, str] = field(default_factory=dict)
    interpreter: tuple[str, ...] = ()  # with its flags; this process's by default
    bridge: bool = False
    layer_names: str | None = None
    ranks: int | None = None  # to start through PyTorch's launcher

    @classmethod
    def parse(cls, text: str, bridge: bool) -> "Program":
        """From a script's name, or from `[VAR=value ...] [python [FLAGS]] (SCRIPT | -m MODULE) [ARGS]`."""
        if os.path.exists(text):
            return cls(Script.from_words(["--", text]), bridge=bridge)
        try:
            words = shlex.split(text)
        except ValueError as error:
            raise CommandError(f"cannot split the command line {text!r}: {str(error).lower()}") from None
        if operators := _SHELL_OPERATORS.intersection(words).intersection(text.split()):
            raise CommandError(f"{text!r} holds {min(operators)!r}, but no shell runs it; expected one script's call")
        variables = {}
        while words and _ASSIGNMENT.fullmatch(words[0]):
            name, _, variables[name] = words.pop(0).partition("=")
        interpreter, words = split_interpreter(words)
        if words and words[0].startswith("-") and words[0] not in ("-m", "--"):
            raise CommandError(f"cannot record with {words[0]!r} in {text!r}; expected a script or -m MODULE")
        if words[:1] == ["-m"] and words[1:] and (interpreter[:1] not in ([], [sys.executable]) or variables):
            script = Script(words[1], tuple(words[2:]), is_module=True)  # only its own process can look for it
        else:
            script = Script.from_words([os.path.expanduser(word) for word in words[:1]] + words[1:])
        return cls(script, variables, tuple(interpreter), bridge)

    def check(self) -> None:
        """Raises CommandError if a pass could not record it."""
        _ranks.check_can_launch(self.script) if self.ranks else _ranks.check_is_no_launcher(self.script)

    def files(self) -> list[str]:
        """The words that may name a file which it reads."""
        return [self.script.target, *self.script.arguments]

    def __str__(self) -> str:
        """A command line that `parse` accepts."""
        interpreter = () if self.interpreter == (sys.executable,) else self.interpreter
        return self._with_variables([*interpreter, *self.script.words()])

    def check_command(self) -> str:
        options = ["--run"] * self.bridge + ["--ranks", str(self.ranks)] * bool(self.ranks)
        return self._with_variables(["samebits", "check", *options, *self.script.words()])

    def _with_variables(self, words: list[str]) -> str:
        return " ".join(
            [*(f"{name}={shlex.quote(value)}" for name, value in self.variables.items()), shlex.join(words)]
        )
