"""Markov chains on finitely many states, solved exactly."""

from .cards import TopToRandom, top_to_random
from .chain import MarkovChain
from .makers import chain_of, lifted_path, metropolis

__all__ = ["MarkovChain", "TopToRandom", "chain_of", "lifted_path", "metropolis", "top_to_random"]
