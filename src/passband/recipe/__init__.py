"""The one schema of settings, which serves TOML, flags and Python."""

from passband.recipe.base import Settings
from passband.recipe.building import Building, Recipe
from passband.recipe.episodes import Acting
from passband.recipe.framing import Example, Framing
from passband.recipe.matching import Matching
from passband.recipe.measuring import Measuring
from passband.recipe.mixing import Mixing
from passband.recipe.policy import Sampling, Serving
from passband.recipe.reading import Reading, Source
from passband.recipe.verifying import Verifying

__all__ = [
    "Acting",
    "Building",
    "Example",
    "Framing",
    "Matching",
    "Measuring",
    "Mixing",
    "Reading",
    "Recipe",
    "Sampling",
    "Serving",
    "Settings",
    "Source",
    "Verifying",
]
