"""A small project of made-up targets, for testing the harness from outside."""

import json
import os
from pathlib import Path

from support import start_python

ROOT = Path(__file__).parents[2]


class Sandbox:
    def __init__(self, root):
        self.root = root
        for folder in ("ci", "examples", "tests"):
            (root / folder).mkdir()
        self.manifest = root / "ci" / "targets.toml"
        self.manifest.write_text("")

    def add(self, name, program=None, needs="none", tags=()):
        folder = "tests" if name.startswith("test_") else "examples"
        (self.root / folder / f"{name}.py").write_text(
            f"print('{name}: done')" if program is None else program
        )
        entry = f"[{folder}.{name}]\nsize = 'small'\nneeds = '{needs}'\ntags = {json.dumps(tags)}\n"
        self.manifest.write_text(self.manifest.read_text() + entry)

    def run(self, *arguments, machine=None, limit=60, **environment):
        """The exit status, each target's status, and all the output."""
        arguments = ("-j", "1", *arguments)
        program = f"""
            import pathlib, sys
            from ci.harness import manifest, session
            from ci.harness.verdicts import Machine
            manifest.TIME_LIMITS["small"] = {limit}
            sys.exit(session.main({arguments!r}, pathlib.Path({str(self.root)!r}), {machine!r}))
        """
        process = start_python(program, PYTHONPATH=self._import_path(), **environment)
        output = "".join(process.communicate(timeout=200))
        rows = [line.split() for line in output.splitlines() if line[:4].isupper()]
        statuses = {Path(row[1]).name: row[0] for row in rows if len(row) > 1 and "/" in row[1]}
        return process.returncode, statuses, output

    @staticmethod
    def _import_path():
        return os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)]))
