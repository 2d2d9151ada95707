"""Run the README's first example with the installed package, and check its result."""

import re
from pathlib import Path

text = (Path(__file__).parent.parent / "README.md").read_text(encoding="utf-8")
names = {}
exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], names)
assert "site-packages" in names["nr"].__file__
assert 6.8 < names["trace"].estimate("pressure").mean < 7.0
