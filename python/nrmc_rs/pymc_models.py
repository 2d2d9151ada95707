"""PyMC models as densities."""

import functools
import pickle
from typing import Any

import numpy as np

from . import _core
from ._arrays import Floats, floats
from ._compiled import MachineCode, wrapped
from ._extras import require
from .densities import Density
from .model import Absent, Model

# The standard deviation by which replicas start apart, in the unconstrained coordinates.
_SCATTER = 0.6


def from_pymc(model: Any = None, temperature: float = 1) -> PyMCModel:
    """The posterior of a PyMC model, compiled with Numba. It needs the extra ``bayes``.

    A trace holds the model's free variables, within their constraints, and its deterministic ones.

    Args:
        model: ``None`` is that of the enclosing ``with`` block. Its data are copied as they are now.
        temperature: It divides the log density of the unconstrained coordinates.
    """
    return PyMCModel(model, temperature)


class PyMCModel(Density):
    """See `from_pymc`. A configuration is the unconstrained values of the free variables, end to end."""

    def __init__(self, model: Any = None, temperature: float = 1) -> None:
        pymc = require("pymc", "bayes")
        if not isinstance(model := pymc.modelcontext(model), pymc.Model):
            raise TypeError(f"expected a pymc.Model, got {model!r:.80}")
        if not model.free_RVs:
            raise ValueError("this PyMC model has no free variables")
        if discrete := ", ".join(variable.name for variable in model.discrete_value_vars):
            raise ValueError(f"the free variables must be continuous: marginalise the discrete {discrete}")
        dimensions = {
            name: tuple(f"{name}_dim_{k}" if dim is None else dim for k, dim in enumerate(dims))
            for name, dims in model.named_vars_to_dims.items()
        }
        self._freeze(
            {
                "graph": require("cloudpickle", "bayes").dumps(_graph(model)),
                "temperature": float(temperature),
            },
            _names=[variable.name for variable in model.free_RVs],
            _dimensions=dimensions,
            _labels={dim: _plain(labels) for dim, labels in model.coords.items() if labels is not None},
        )
        self._core  # noqa: B018, since a model that does not compile should fail here

    @functools.cached_property
    def _core(self) -> _core.Model:  # type: ignore[override]
        x, initial, density, shapes, entries = pickle.loads(self._arguments["graph"])
        compiler = require("pymc.pytensorf", "bayes").compile
        lengths = len(initial), sum(int(np.prod(shape)) for _, shape in shapes)
        functions = [compiler([x], outputs, mode="NUMBA") for outputs in (density, entries)]
        code, transform = map(wrapped, (one.vm.jit_fn for one in functions), lengths, strict=True)
        machine = MachineCode((code, transform), functions)
        named = (transform.address, shapes, _SCATTER)
        return _core.compiled_density(code.address, machine, named, initial, self.temperature)

    def _stored(self) -> Model:
        return Absent.of(self)

    def __reduce__(self) -> tuple[Any, ...]:
        # A trace that comes back from a worker holds its model, and should not have to compile it.
        return object.__new__, (type(self),), {k: v for k, v in vars(self).items() if k != "_core"}

    def __repr__(self) -> str:
        return f"from_pymc(<model of {', '.join(vars(self)['_names'])}>, temperature={self.temperature})"


def _plain(labels: Any) -> np.ndarray[Any, Any]:
    """Labels as an array that a file can hold."""
    array = np.asarray(labels) if len({type(label) for label in labels}) == 1 else np.empty((0, 0))
    return array if array.ndim == 1 and array.dtype != object else np.array([str(label) for label in labels])


def _graph(model: Any) -> tuple[Any, Floats, list[Any], list[tuple[str, tuple[int, ...]]], list[Any]]:
    """The vector of coordinates and its initial value; the log density and its gradient; the names and
    shapes of the variables; and a zero with all their entries. No shared variable is left in these."""
    pymc, pytensor = require("pymc", "bayes"), require("pytensor", "bayes")
    tensor, free = pytensor.tensor, model.value_vars
    named = [one for one in model.unobserved_value_vars if not pymc.util.is_transformed_name(one.name)]
    # These run once, so a C compiler would only cost time.
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        point = model.initial_point(random_seed=0)
        measure = pytensor.function(free, [one.shape for one in named], on_unused_input="ignore")
        shapes = measure(*(point[one.name] for one in free))

    def joined(parts: list[Any]) -> Any:
        return tensor.concatenate([tensor.cast(part, "float64").ravel() for part in parts])

    value = pymc.pytensorf.rewrite_pregrad(model.logp())
    gradient = joined(pytensor.grad(value, free, disconnected_inputs="ignore"))
    # PyMC's own samplers take NaN for a point that cannot be.
    outputs = [tensor.switch(tensor.isnan(value + gradient.sum()), -np.inf, value), gradient, joined(named)]
    # Not slices, which PyTensor would merge with the model's own, and fail at.
    x, starts = tensor.dvector("x"), [point[one.name] for one in free]
    parts = tensor.split(x, [start.size for start in starts], n_splits=len(free)) if free[1:] else [x]
    inputs = {
        one: one.type.filter_variable(part.reshape(start.shape).astype(one.dtype))
        for one, part, start in zip(free, parts, starts, strict=True)
    }
    for one in pytensor.graph.graph_inputs(outputs):
        if isinstance(one, pytensor.compile.SharedVariable):
            if not isinstance(one.type, tensor.TensorType):
                raise ValueError(
                    "the log density of this PyMC model is random, as with Minibatch: give all data"
                )
            inputs[one] = tensor.TensorConstant(one.type, one.get_value())
    value, gradient, entries = pytensor.graph.replace.clone_replace(outputs, inputs)
    initial = floats("the initial point", np.concatenate([start.ravel() for start in starts]))
    variables = [(one.name, tuple(map(int, shape))) for one, shape in zip(named, shapes, strict=True)]
    return x, initial, [value, gradient], variables, [tensor.constant(0.0), entries]
