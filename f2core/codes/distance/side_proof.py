"""The lower bound for one side of a code, by whichever method raises it soonest."""

from f2core.codes.distance import cluster_tables, cycles
from f2core.codes.distance.clusters import ClusterProver
from f2core.codes.distance.code import Side
from f2core.codes.distance.information_sets import DisjointSetsProver, SpreadSetProver
from f2core.codes.distance.lifting import LiftingProver
from f2core.codes.distance.merged_checks import MergedChecksProver, with_merged_checks
from f2core.codes.distance.prover import Prover, State, part_of
from f2core.codes.distance.symmetry import Symmetry

SYMMETRY_SHARE = 0.5  # of a step's time, that a search for symmetries may take first


class SideProof:
    def __init__(self, side: Side, wants_all: bool = False) -> None:
        self.side, self._spent = side, 0.0  # by the estimates
        self.symmetries = {problem: Symmetry(problem) for problem in (side.sparse, side.compact)}
        is_graph = not wants_all and cycles.is_graph(side.sparse)
        self.provers = (
            [cycles.CycleProver(side.sparse, wants_all)] if is_graph else self._others(wants_all)
        )

    def _others(self, wants_all: bool) -> list[Prover]:
        sparse, compact, _ = self.side
        provers: list[Prover] = [
            DisjointSetsProver(compact, wants_all),
            SpreadSetProver(compact, self.symmetries[compact], wants_all),
        ]
        if cluster_tables.fits(sparse):
            provers.append(ClusterProver(sparse, self.symmetries[sparse], wants_all))
            if not wants_all and (merged := with_merged_checks(sparse)):
                relaxed = MergedChecksProver(*merged)
                self.symmetries[relaxed.problem] = relaxed.symmetry
                provers += [relaxed, LiftingProver(sparse, relaxed)]
        return provers

    @property
    def lower(self) -> int:
        """Unless a lighter word has been reported."""
        return max(prover.lower for prover in self.provers)

    def seconds_to_pass(self) -> float:
        """Roughly, for one thread to raise `lower`."""
        return self._cheapest(self.lower)[1]

    def begin_step(self, goal: int, seconds_left: float) -> Prover:
        """On the way to that lower bound. Or go on with the step that is under way."""
        if busy := next((prover for prover in self.provers if len(prover.tasks)), None):
            return busy
        seconds = min(SYMMETRY_SHARE * self.seconds_to_pass(), seconds_left)
        for symmetry in self.symmetries.values():
            symmetry.seek(seconds)
        chosen, cost = self._cheapest(self.lower)
        self._spent += cost
        # Short steps may add up to more than it takes another prover to go all the way.
        finisher, whole = self._cheapest(goal - 1)
        chosen = finisher if whole <= self._spent else chosen
        chosen.begin_step()
        return chosen

    def _cheapest(self, lower: int) -> tuple[Prover, float]:
        costs = ((prover, prover.seconds_to_pass(lower)) for prover in self.provers)
        return min(costs, key=lambda pair: pair[1])

    def state(self) -> State:
        return {
            f"{prover.name}/{name}": array
            for prover in self.provers
            for name, array in prover.state().items()
        }

    def restore(self, state: State) -> None:
        for prover in self.provers:
            prover.restore(part_of(state, prover.name))
