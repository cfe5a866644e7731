"""The Zurich model with graded loops, coping and acclimatisation."""

from collections.abc import Mapping

from regulation.formulas import sign
from regulation.regulator import Regulation, Regulator

_SET_POINTS = {"security": "dependency", "arousal": "enterprise", "autonomy": "autonomy_claim"}


class ZurichCoping(Regulator):
    def step(self, detections: Mapping[str, float], memory: Mapping[str, float]) -> Regulation:
        parameters = self.model.parameters
        potency = detections["relevance"] * detections["proximity"]
        supplies = {
            "security": potency * detections["familiarity"],
            "arousal": potency * (1 - detections["familiarity"]),
            "autonomy": detections["success"],
        }
        kept: dict[str, float] = {}
        balances = {}
        for loop, supply in supplies.items():
            original = parameters[_SET_POINTS[loop]]
            set_point = memory.get(f"{loop}_set_point", original)
            level = parameters["retention"] * memory.get(loop, 0) + supply - set_point
            level = min(parameters["clip"], max(-parameters["clip"], level))
            balances[loop] = sign(level) if abs(level) > parameters["tolerance"] else 0
            # Signed, so that a swing from too little to too much starts the count again.
            streak = memory.get(f"{loop}_streak", 0)
            streak = streak + balances[loop] if sign(streak) == balances[loop] else balances[loop]
            if abs(streak) >= parameters["acclimatise_after"]:
                set_point += parameters["acclimatise_rate"] * (supply - set_point)
                # Unbounded, a run of praise would make the next ordinary message a defeat.
                limit = parameters["acclimatise_limit"]
                set_point = min(original + limit, max(original - limit, set_point))
            kept |= {
                loop: round(level, 6),
                f"{loop}_streak": streak,
                f"{loop}_set_point": round(set_point, 6),
            }

        behaviours = self.apply_formulas({**parameters, **detections}) | {
            "aggression": -balances["autonomy"],
            "supplication": balances["autonomy"],
            "exploration": -balances["arousal"],
            "avoidance": self._avoidance(balances["security"], balances["arousal"]),
            "affiliation": -balances["security"],
        }
        # Only a deficit is an unmet need. Were an excess one too, a friendly chat would count as a barrier.
        blocked = any(-kept[f"{loop}_streak"] >= parameters["barrier_after"] for loop in supplies)
        way = self._way_of_coping(kept["autonomy_set_point"], detections["familiarity"]) if blocked else None
        for name in ("cope_aggression", "cope_supplication", "cope_invention"):
            behaviours[name] = int(name == way)
        return Regulation(behaviours=behaviours, balances=balances, memory=kept)

    @staticmethod
    def _avoidance(security: int, arousal: int) -> int:
        """Surfeit or fear makes the agent withdraw; lonely and bored at once, it approaches."""
        if 1 in (security, arousal):
            return 1
        return -1 if security == arousal == -1 else 0

    def _way_of_coping(self, claim: float, familiarity: float) -> str:
        parameters = self.model.parameters
        if claim >= parameters["high_claim"]:
            return "cope_aggression"
        if claim <= parameters["low_claim"] and familiarity >= parameters["familiar"]:
            return "cope_supplication"
        return "cope_invention"
