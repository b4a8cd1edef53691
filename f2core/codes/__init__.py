"""For classical and quantum codes: logical operators, distances and decoding."""

from f2core.codes.decoding.decoder import Decoder
from f2core.codes.decoding.error_rates import ErrorRate
from f2core.codes.decoding.ordered_statistics import osd
from f2core.codes.decoding.sinter_plugin import sinter_decoders
from f2core.codes.distance.enumerator import weight_enumerator
from f2core.codes.distance.exact import exact_distance, min_weight
from f2core.codes.distance.lightest import lightest_words
from f2core.codes.distance.proof import DistanceRange
from f2core.codes.distance.search import DistanceBound, LightWord, distance_bound, low_weight
from f2core.codes.error_models import dem_matrices
from f2core.codes.logicals import logical_operators
from f2core.codes.paulis import from_paulis, to_paulis

__all__ = [
    "Decoder",
    "DistanceBound",
    "DistanceRange",
    "ErrorRate",
    "LightWord",
    "dem_matrices",
    "distance_bound",
    "exact_distance",
    "from_paulis",
    "lightest_words",
    "logical_operators",
    "low_weight",
    "min_weight",
    "osd",
    "sinter_decoders",
    "to_paulis",
    "weight_enumerator",
]

# Pickles and help() then name the public place, wherever the code itself lives.
for _name in __all__:
    globals()[_name].__module__ = __name__
