"""One line for each figure of a benchmark."""


def report(what, ours, peer, target):
    against = "" if peer is None else f"   peer {peer:9.4g}   ratio {ours / peer:5.2f}"
    print(f"{what:52} {ours:9.4g}{against}   {target}", flush=True)
