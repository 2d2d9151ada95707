"""How benchmarks and validations report."""

import argparse
import sys


def report(what, ours, peer, target):
    against = "" if peer is None else f"   peer {peer:9.4g}   ratio {ours / peer:5.2f}"
    print(f"{what:52} {ours:9.4g}{against}   {target}", flush=True)


def validate(description, *parts):
    """Runs the parts that the command line names, each of which yields whether its checks passed."""
    named = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", nargs="+", choices=named, default=named)
    passed = [one for name in parser.parse_args().only for one in named[name]()]
    print(f"{sum(passed)} of {len(passed)} checks passed")
    sys.exit(not all(passed))
