"""The public decoder: it checks what users give, and leaves the work to a `Solver`."""

import functools
import numbers
import pickle
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from f2core import interop
from f2core.algebra.matrix import Matrix, common_device
from f2core.algebra.stacking import hstack
from f2core.backends.operations.sampling import hazards_of
from f2core.codes import error_models
from f2core.codes.decoding import arguments
from f2core.codes.decoding.columns import Columns
from f2core.codes.decoding.error_rates import ErrorRate, Experiment, Limits, Tally
from f2core.codes.decoding.options import Options
from f2core.codes.decoding.solver import Answers, Solver
from f2core.interop.conversion import generator_key

Method = Literal["relay", "bp-osd", "bp"]
PICKLE_VERSION = 1


class Decoder:
    """Finds likely errors from their syndromes. Prepare it once, and use it from any thread.

    A shot's result depends only on the decoder, the syndrome and its LLRs. Each option after
    `seed` ends with its default.

    Args:
        h: The checks, with a column for each error.
        priors: Each column's chance of an error, or one chance for all. Without them the columns
            are equally likely.
        observables: A row for each observable, with ones at the errors that flip it.
        method: "relay" is Relay-BP and then OSD, "bp-osd" is min-sum and then OSD, and "bp" is
            min-sum alone.
        seed: For the memory strengths of Relay-BP's legs.
        solutions: For "relay", the legs that must converge, of which the likeliest wins. 1.
        legs: For "relay", the most legs. 120.
        first_iterations: For "relay", the most iterations in the first leg. 60.
        iterations: The most in a later leg, 40; for "bp-osd", 30; for "bp", 100.
        first_memory: For "relay", the memory strength in the first leg. 0.125.
        memory: For "relay", the range of the later strengths. (-0.24, 0.6).
        scaling: The factor on the checks' messages: for "bp-osd", 0.7; for "bp", 0.8.
        order: For "relay" and "bp-osd", how far OSD searches beyond its first answer. 7.

    Raises:
        ValueError: A shape does not fit, or a prior or an option is out of its range.
        TypeError: The method does not take an option.

    Example:
        >>> from f2core.codes import Decoder
        >>> decoder = Decoder([[1, 1, 0], [0, 1, 1]], priors=0.1, observables=[[1, 0, 0]])
        >>> decoder.decode([1, 0])
        (array([1, 0, 0], dtype=uint8), True)
    """

    def __init__(
        self,
        h: Any,
        priors: Any = None,
        observables: Any = None,
        *,
        method: Method = "relay",
        seed: int | None = 0,
        **options: Any,
    ) -> None:
        checked, key = Options.checked(method, options), generator_key(seed)
        checks = h if isinstance(h, Columns) else Columns.of("h", h)
        if not isinstance(observables, Columns | None):
            observables = Columns.of("observables", observables)
        cols = checks.shape[1]
        if observables is not None and observables.shape[1] != cols:
            raise ValueError(f"h has {cols} columns, and observables {observables.shape[1]}")
        self._checks, self._key = checks, key
        self._observables: Columns | None = observables
        self._priors = None if priors is None else _checked_priors(priors, cols)
        self._solver = Solver(checks, self._prior_llrs(), checked, key)

    @staticmethod
    def from_dem(dem: Any, **options: Any) -> "Decoder":
        """From `dem`: a `stim.DetectorErrorModel`, a `stim.Circuit`, or the path of either.

        Its columns are those of `dem_matrices`. The options and errors are those of `Decoder`.

        Example:
            >>> import stim
            >>> from f2core.codes import Decoder
            >>> model = stim.DetectorErrorModel("error(0.1) D0 L0\\nerror(0.01) D0")
            >>> Decoder.from_dem(model).predict([1])
            array([1], dtype=uint8)
        """
        model = error_models.as_model(dem)
        detectors, flipped, priors = error_models.possible_errors(model)
        h = Columns.of_supports("the model", detectors, model.num_detectors)
        observables = Columns.of_supports("the model", flipped, model.num_observables)
        return Decoder(h, priors, observables, **options)

    @property
    def shape(self) -> tuple[int, int]:
        """That of `h`: the checks, and the columns.

        Example:
            >>> from f2core.codes import Decoder
            >>> Decoder([[1, 1, 0], [0, 1, 1]]).shape
            (2, 3)
        """
        return self._checks.shape

    def decode(self, syndromes: Any, *, llrs: Any = None) -> tuple[Any, Any]:
        """(x, solved), a row a shot, with h @ x[i] == syndromes[i] where solved.

        One 1-D syndrome gives a 1-D array and a bool. With OSD a shot is solved unless no possible
        error has its syndrome, and its row is then zero. With "bp" it keeps its last guess.

        Args:
            llrs: ln((1 - p) / p) for each column, in place of the priors: a row for each shot, or
                one for all. An erased column has 0, and a known one is infinite.

        Raises:
            ValueError: A shape does not fit, or an LLR is NaN.

        Example:
            >>> from f2core.codes import Decoder
            >>> x, solved = Decoder([[1, 1, 0], [0, 1, 1]]).decode([[1, 0], [1, 1]])
            >>> x.to_supports(), solved.tolist()
            ([[0], [1]], [True, True])
        """
        rows, cols = self.shape
        shots, is_single = arguments.syndrome_rows(syndromes, rows, common_device(syndromes, llrs))
        scores = None if llrs is None else arguments.host_score_rows("llrs", llrs, cols, len(shots))
        x, solved, _ = self._answers(shots, self._identity, scores)
        return (x[0], bool(solved[0])) if is_single else (x, solved)

    def predict(self, syndromes: Any) -> Any:
        """The observables that each row of `syndromes` flips. A 1-D syndrome gives an array.

        Raises:
            ValueError: A shape does not fit, or the decoder has no observables.

        Example:
            >>> from f2core.codes import Decoder
            >>> decoder = Decoder([[1, 1, 0], [0, 1, 1]], observables=[[1, 0, 0]])
            >>> decoder.predict([[1, 0], [1, 1]]).to_numpy().tolist()
            [[1], [0]]
        """
        if self._observables is None:
            raise ValueError("predict needs a decoder with observables: give them, or use decode")
        shots, is_single = arguments.syndrome_rows(syndromes, self.shape[0], None)
        flips = self._answers(shots, self._observables, None).results
        return flips[0] if is_single else flips

    def decode_codewords(self, llrs: Any) -> tuple[Any, Any]:
        """(codewords, solved) of a classical code, from the channel's `llrs`, a row a word.

        A positive LLR speaks for a 0. One 1-D row gives a 1-D array and a bool.

        Raises:
            ValueError: A shape does not fit, or an LLR is NaN.

        Example:
            >>> from f2core.codes import Decoder
            >>> Decoder([[1, 1, 0], [0, 1, 1]]).decode_codewords([-2.5, 0.4, -1.0])
            (array([1, 1, 1], dtype=uint8), True)
        """
        rows, cols = self.shape
        given = arguments.host_score_rows("llrs", llrs, cols, None)
        scores = np.atleast_2d(given)
        zeros = Matrix.zeros(len(scores), rows, device=interop.home_of(llrs))
        words, solved, _ = self._answers(zeros, self._identity, scores)
        return (words[0], bool(solved[0])) if given.ndim == 1 else (words, solved)

    def error_rate(
        self,
        *,
        shots: int | None = None,
        errors: int | None = None,
        seconds: float | None = None,
        seed: int | None = None,
        client: Any = None,
    ) -> ErrorRate:
        """Draws errors from the priors, decodes them, and counts the shots that come out wrong.

        A shot is wrong if an observable is, or where there are none, if its correction is. The run
        ends at the first of its limits, and with none, at 100 errors or 60 seconds.

        Args:
            shots: The most shots to decode.
            errors: The wrong shots at which to stop.
            seconds: The time after which to stop.
            seed: It gives the same counts on every backend, unless `seconds` ends the run.
            client: A Dask client, whose workers then share the shots.

        Raises:
            ValueError: The decoder has no priors, or a limit is out of its range.

        Example:
            >>> from f2core.codes import Decoder
            >>> found = Decoder([[1, 1, 0], [0, 1, 1]], 0.1).error_rate(shots=100_000, seed=1)
            >>> round(found.rate, 2)
            0.03
        """
        tally = self._tally(Limits.checked(shots, errors, seconds), seed)
        here = client is None
        return tally.run(tally.rounds_here() if here else tally.rounds_on(client, self._experiment))

    def __repr__(self) -> str:
        rows, cols = self.shape
        return f"<Decoder by {self._solver.options.method}, for {rows} checks and {cols} columns>"

    def __getstate__(self) -> tuple[Any, ...]:
        """Every version must open in every later release. docs/formats.md describes it."""
        matrices = [None if m is None else m.state() for m in (self._checks, self._observables)]
        priors = None if self._priors is None else self._priors.astype("<f8").tobytes()
        return PICKLE_VERSION, *matrices, priors, self._key, *self._solver.options

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        if state[0] != PICKLE_VERSION:
            raise pickle.UnpicklingError(
                f"this Decoder was pickled in version {state[0]!r}, and this release of f2core "
                f"reads version {PICKLE_VERSION}: upgrade f2core"
            )
        _, h, observables, priors, key, method, options = state
        h, observables = (None if m is None else Columns.restored(m) for m in (h, observables))
        chances = None if priors is None else np.frombuffer(priors, "<f8")
        Decoder.__init__(self, h, chances, observables, method=method, seed=key, **options)

    def _tally(self, limits: Limits, seed: int | None) -> Tally:
        return Tally(self._experiment(), limits, generator_key(seed))

    def _experiment(self) -> Experiment:
        if self._priors is None:
            raise ValueError("error_rate draws errors from the priors, and this decoder has none")
        effects = self._observables
        if effects is None or effects.shape[0] == 0:
            effects = self._identity
        # The solver assumes the likely errors, so it needs only what differs from those.
        chances = np.minimum(self._priors, 1 - self._priors)
        return Experiment(
            self._solver, effects, hazards_of(chances if len(chances) else np.zeros(1))
        )

    def _prior_llrs(self) -> NDArray[np.float64]:
        if self._priors is None or len(self._priors) == 0:
            return np.ones(self._checks.lists.rows)
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(1 - self._priors) - np.log(self._priors))

    @functools.cached_property
    def _identity(self) -> Columns:
        return Columns.identity(self.shape[1])

    def _answers(self, shots: Matrix, effects: Columns, llrs: NDArray[Any] | None) -> Answers:
        if shots.shape[1] == 0:
            shots = hstack([shots, Matrix.zeros(len(shots), 1, device=shots.device)])
        if llrs is None or llrs.size == 0:
            answers = self._solver.decode(shots, effects)
        else:
            answers = self._solver.decode_with(shots, effects, llrs)
        return answers if effects.shape[0] else answers._replace(results=answers.results[:, :0])


def _checked_priors(priors: Any, cols: int) -> NDArray[np.float64]:
    given = np.full(cols, float(priors)) if isinstance(priors, numbers.Real) else priors
    if isinstance(given, np.ndarray) and given.ndim == 0:
        given = np.full(cols, given)
    if not interop.home_of(given) and np.shape(given) != (cols,):
        raise ValueError(
            f"priors needs a chance for each of {cols} columns, or one number for all, "
            f"not shape {np.shape(given)}"
        )
    chances = np.array(arguments.host_score_rows("priors", given, cols, 1)[0], np.float64)
    if len(outside := np.flatnonzero(~((chances >= 0) & (chances <= 1)))):
        column = outside[0]
        raise ValueError(f"the prior of column {column} is {chances[column]}, not from 0 to 1")
    return chances
