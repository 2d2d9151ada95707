import collections

from hypothesis import settings

# The same examples on every run.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--whole", action="store_true", help="run every case of the costly grids")


def pytest_collection_modifyitems(config, items):
    # A process must not fork once it has used JAX.
    items.sort(key=lambda item: item.path.stem != "test_executors")
    seen, left_out = collections.Counter(), []
    for item in items:
        if item.get_closest_marker("grid") and not config.getoption("whole"):
            left_out += [item] * (seen[item.function] % 3 > 0)
            seen[item.function] += 1
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]
