"""Imports in the crate point one way."""

import re
from pathlib import Path

SOURCE = Path(__file__).parent.parent / "src"
# A module may use those of earlier layers.
LAYERS = [
    ["error"],
    ["engine"],
    ["stats", "store"],
    ["run"],
    ["space"],
    ["hard", "particles", "spins", "pdmp", "lattice"],
    ["perfect"],
    ["catalog"],
    ["python"],
]
DEPTHS = {module: depth for depth, layer in enumerate(LAYERS) for module in layer}


def test_a_module_uses_only_earlier_layers():
    exports = re.findall(r"pub use (\w+)::([^;]+);", (SOURCE / "lib.rs").read_text())
    homes = {name: module for module, names in exports for name in re.findall(r"\w+", names)}
    uses = set()
    for path in set(SOURCE.rglob("*.rs")) - {SOURCE / "lib.rs"}:
        code = re.sub(r"//.*", "", path.read_text().split("#[cfg(test)]\nmod tests {")[0])
        for names in re.findall(r"crate::(\{[^;]*\}|\w+)", code):
            user = path.relative_to(SOURCE).parts[0].removesuffix(".rs")
            uses |= {(user, homes.get(name, name)) for name in re.findall(r"\w+", names)}
    assert {("space", "engine"), ("hard", "run"), ("perfect", "spins")} <= uses
    assert not [(user, used) for user, used in uses if user != used and DEPTHS.get(used, -1) >= DEPTHS[user]]
