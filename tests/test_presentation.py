"""Tables, labelled arrays and pictures."""

import inspect
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure

import nrmc_rs as nr

OBSERVE = [
    "pressure",
    "psi6",
    "local_psi6",
    nr.Observable("positions", every=10),
    nr.Observable("rdf", bins=8),
]


@pytest.fixture(scope="module")
def trace():
    return nr.sample(nr.HardDisks(30, 0.5), draws=400, observe=OBSERVE, seed=1)


@pytest.fixture(scope="module")
def curve(trace):
    short = nr.sample(nr.HardDisks(30, 0.3), draws=8, seed=1)
    return nr.Scan({0.5: trace, 0.3: short})


@pytest.fixture
def ax():
    return Figure().subplots()


def test_importing_the_package_loads_no_extra():
    program = "import sys, nrmc_rs; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert not loaded & {"matplotlib", "scipy", "pandas", "xarray", "ase", "gsd", "tqdm", "dask"}


@pytest.mark.parametrize("module", [nr, nr.plot, nr.perfect, nr.io, nr.finite])
def test_signatures_can_be_inspected(module):
    functions = [one for name in module.__all__ if inspect.isfunction(one := getattr(module, name))]
    assert functions
    assert all(inspect.signature(one).return_annotation is not inspect.Signature.empty for one in functions)


def test_xarray(trace):
    data = trace.to_xarray()
    assert data.positions.dims == ("chain", "draw_every_10", "particle", "axis")
    assert data.rdf.dims == ("chain", "draw", "r")
    assert data.draw_every_10[:2].values.tolist() == [9, 19]
    np.testing.assert_array_equal(data.r, trace.coords["r"])
    np.testing.assert_array_equal(data.psi6, trace["psi6"])
    assert data.attrs["model"] == repr(trace.model)
    assert nr.Trace({"x": np.zeros((2, 5, 3))}).to_xarray().x.dims == ("chain", "draw", "x_dim_0")


@pytest.mark.filterwarnings(r"ignore:\s*ArviZ is undergoing:FutureWarning")
def test_arviz(trace):
    import arviz

    data = trace.to_arviz()
    table = arviz.summary(data, var_names=["pressure", "psi6_imag"], round_to="none")
    assert table["mean"].tolist() == pytest.approx([trace["pressure"].mean(), trace["psi6"].imag.mean()])
    assert data.every_10.positions.shape == (4, 40, 30, 2)


def test_a_scan_as_a_table(curve):
    table = curve.to_pandas()
    assert table.index.tolist() == [0.5, 0.3]
    assert table["pressure_error"].tolist() == curve.estimate("pressure").error.tolist()
    assert table["pressure_reliable"].tolist() == [True, False]
    assert curve.summary().to_pandas().loc[(0.5, "|psi6|^2"), "tau"] == curve[0.5].summary()["|psi6|^2"].tau


def test_notebook_tables_keep_text_as_text(curve):
    assert "UNRELIABLE" in curve._repr_html_()
    trace = nr.Trace({"<script>": np.arange(9.0), "<b>": np.zeros((1, 9, 2))})
    for shown in (trace._repr_html_(), nr.Scan({"<i>": trace})._repr_html_()):
        assert "<td>" in shown
        assert "&lt;script&gt;" in shown
        assert not any(tag in shown for tag in ("<script>", "<b>", "<i>"))


@pytest.mark.parametrize("n", [120, 30_000])
def test_a_crystal_is_drawn_in_the_colour_of_its_tilt(ax, n):
    crystal = nr.Simulation(nr.HardDisks(n, 0.9, "lattice"), seed=1)
    assert nr.plot.configuration(crystal, ax) is ax
    upright = nr.plot.configuration(
        crystal.configuration[:, ::-1], Figure().subplots(), box=crystal.model.box[::-1]
    )
    angles = [
        np.median(abs(np.asarray([*one.collections, *one.images][0].get_array()))) for one in (ax, upright)
    ]
    assert angles == pytest.approx([0, 30], abs=0.5)


def test_spheres_are_drawn_from_the_bottom_up(ax):
    nr.plot.configuration([[2, 2, 3], [0.1, 2, 1]], ax, box=4)
    assert ax.collections[0].get_offsets().tolist() == [[0.1, 2], [4.1, 2], [2, 2]]


def test_traces_and_autocorrelations(trace, ax):
    assert nr.plot.trace(trace, "psi6", ax) is ax
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines], abs(trace["psi6"]) ** 2)
    assert ax.lines[0].get_xdata()[-1] == 400 * trace.interval
    ax.clear()
    assert nr.plot.autocorrelation(trace, ax=ax, lags=3) is ax
    centred = trace["pressure"] - trace["pressure"].mean()
    direct = [(centred[:, lag:] * centred[:, : 400 - lag]).sum() / (centred**2).sum() for lag in range(4)]
    np.testing.assert_allclose(ax.lines[-1].get_ydata(), direct)
    with pytest.raises(ValueError, match="one number each"):
        nr.plot.trace(trace, "rdf", ax)


def test_a_curve_marks_its_unreliable_points(curve, ax):
    assert nr.plot.scan(curve, "pressure", ax, color="k") is ax
    assert ax.lines[0].get_xydata().tolist() == [
        [phi, curve[phi].estimate("pressure").mean] for phi in (0.3, 0.5)
    ]
    assert (ax.lines[-1].get_label(), list(ax.lines[-1].get_xdata())) == ("UNRELIABLE", [0.3])
    named = nr.plot.scan({r"$\bad$": curve[0.5], (1, 2): curve[0.3]}, ax=Figure().subplots())
    named.figure.draw_without_rendering()


def test_an_estimator_gives_a_line_for_each_size(ax):
    magnets = {(n, t): nr.Ising(nr.NearestNeighbor((n, n)), t) for n in (4, 6) for t in (3.0, 2.0)}
    scan = nr.scan(magnets, seed=1)
    ratios = [nr.binder_ratio(trace).mean for trace in scan.values()]
    assert scan.estimate(nr.binder_ratio).mean.tolist() == ratios
    nr.plot.scan(scan, nr.binder_ratio, ax)
    assert [one.get_label() for one in ax.containers] == ["4", "6"]
    assert ax.containers[1][0].get_xydata().tolist() == [[2, ratios[3]], [3, ratios[2]]]
    assert scan.summary().to_pandas().loc[(6, 2.0, "energy"), "mean"] == scan[6, 2.0]["energy"].mean()
    with pytest.raises(TypeError, match="For a scan"):
        nr.binder_ratio(scan)


def test_an_array_is_drawn_against_its_axis(trace, ax):
    line = nr.plot.curve(trace, "rdf", ax).lines[0]
    np.testing.assert_array_equal(line.get_data(), [trace.coords["r"], trace.estimate("rdf").mean])
    with pytest.raises(ValueError, match="no axis"):
        nr.plot.curve(trace, "pressure", ax)
