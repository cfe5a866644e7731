"""The local detectors. Their few constants are shared by all signals; docs/detectors.md has the method."""

import math

from uai import wording
from uai.encoder import BACKGROUND, Encoder, dot
from uai.resemblance import kernel, resemblance
from uai.runtime import Vector
from uai.signals import Observation, Signal

Sentences = tuple[str, ...]

# One pole: log-odds = slope x (resemblance - midpoint) + weight x the entailment model's log-odds.
_SLOPE = 6.5
_MIDPOINT = 0.58
# The entailment model misses who a message is about, so its no counts for more than its yes.
_FOR_WEIGHT = 0.45
_AGAINST_WEIGHT = 0.75
# A hypothesis costs a model run, so it fades in over this range of resemblance and is skipped below it.
_GATE = (0.28, 0.4)
_SKIPPED_ODDS = -4.0
_MOST_ODDS = 6.0
# Two poles. A remembered signal ignores weak evidence, which would otherwise add up over the turns.
_POLE_ENTAILMENT_WEIGHT = 0.05
_SETTLED = (0.9, 0.6)
_REMEMBERED_EVIDENCE = (0.3, 0.9)
_ANSWER_ODDS = 5.0
_CHECKED_ODDS = 1.5
_PIECES_READ = 3
_MESSAGES_COMPARED = 20


def _sigmoid(odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(odds / 2)


def _ramp(value: float, start: float, end: float) -> float:
    return min(1.0, max(0.0, (value - start) / (end - start)))


class Message:
    """One message under the local models. Whatever several signals need is computed once, on demand."""

    def __init__(self, encoder: Encoder, observation: Observation) -> None:
        self._encoder = encoder
        self._history = observation.history
        self._text = wording.normalise(observation.text)
        self._words = wording.words(self._text)
        self._pieces = wording.pieces(observation.text)
        self._substance = 1 - math.exp(-len(set(self._words)) / 4)
        self._agent_sentence = self._answered_sentence()
        # Not cached_property, whose lock in Python 3.11 would make participants wait for each other.
        self._similarities: list[float] | None = None
        self._positions: dict[str, tuple[Vector, Vector]] = {}

    def score(self, signal: Signal, previous: float | None) -> float:
        """The `uai` mode."""
        match signal.method:
            case "form":
                return self._form(signal)
            case "effort":
                return self._effort(signal)
            case "novelty":
                return self._novelty()
            case "repetition":
                return self._repetition()
        if signal.two_poles:
            return self._between_poles(signal, signal.neutral if previous is None else previous)
        if not self._words:
            return 0.0
        return _sigmoid(max(self._log_odds(signal, piece) for piece in self._likeliest(signal.anchors)))

    def similarity(self, signal: Signal) -> float:
        """The `anchors` mode. No anchor can say what was said before, so two methods still compare turns."""
        if signal.method in ("novelty", "repetition"):
            return self.score(signal, None)
        high, low = (
            min(1.0, max(0.0, self._nearest(anchors, self._text)[0]))
            for anchors in (signal.anchors, signal.counter_anchors)
        )
        if signal.bipolar:
            return high - low
        return _from_neutral(signal, high - low) if signal.neutral else high

    def nearest_anchor(self, signal: Signal, value: float) -> str | None:
        """The closest sentence on the side that the score fell on."""
        anchors = (value < signal.neutral and signal.counter_anchors) or signal.anchors
        return max(self._nearest(anchors, piece) for piece in self._pieces)[1] if anchors else None

    def _nearest(self, anchors: Sentences, text: str) -> tuple[float, str]:
        if not anchors:
            return 0.0, ""
        similarities = dot(self._encoder.anchor_embeddings(anchors), self._encoder.embed(text))
        return float(similarities.max()), anchors[similarities.argmax()]

    def _likeliest(self, *groups: Sentences) -> list[str]:
        """The pieces of a long message that are worth the entailment model's time."""
        if len(self._pieces) <= _PIECES_READ:
            return self._pieces
        ranked = sorted(
            self._pieces, key=lambda piece: -max(self._nearest(group, piece)[0] for group in groups)
        )
        return ranked[:_PIECES_READ]

    def _resemblance(self, piece: str, high: Sentences, low: Sentences, neither: Sentences) -> float:
        if not high and not low:
            return 0.0
        if piece not in self._positions:
            position = self._encoder.position(piece)
            self._positions[piece] = position, kernel(dot(self._encoder.ordinary_positions, position))
        return resemblance(self._encoder, high, low, neither).of(*self._positions[piece])

    def _entailment(self, piece: str, hypotheses: Sentences, gate: float) -> float:
        """Log-odds for the best hypothesis. A lens has been run anyway, so it is never skipped."""
        odds = []
        for hypothesis in hypotheses:
            share = 1.0 if hypothesis in self._encoder.lenses else gate
            found = self._encoder.odds(piece, hypothesis) if share else 0.0
            odds.append(share * max(-_MOST_ODDS, min(_MOST_ODDS, found)) + (1 - share) * _SKIPPED_ODDS)
        return max(odds, default=0.0)

    def _log_odds(self, signal: Signal, piece: str) -> float:
        if signal.anchors:
            others = signal.counter_anchors + signal.neutral_anchors
            alike = self._resemblance(piece, signal.anchors, (), others)
            entailed = self._entailment(piece, signal.hypotheses, _ramp(alike, *_GATE))
            odds = _SLOPE * (alike - _MIDPOINT) + entailed * (
                _FOR_WEIGHT if entailed > 0 else _AGAINST_WEIGHT
            )
        else:
            odds = self._entailment(piece, signal.hypotheses, 1) if signal.hypotheses else -math.inf
        # A counter-hypothesis can only lower the score, so it is not worth a run when that is low already.
        if worth := _ramp(odds, -3, -2):
            odds -= worth * _FOR_WEIGHT * max(0.0, self._entailment(piece, signal.counter_hypotheses, 1))
        if signal.answer and piece == self._pieces[0]:
            if wording.opens_with(signal.answer, piece):
                # The more the message goes on to say, the less its first word decides.
                odds += _ANSWER_ODDS * self._invitation * (1 - 0.5 * _ramp(len(self._words), 3, 7))
            elif self._invitation == 1:
                odds += _CHECKED_ODDS
        return odds + signal.sensitivity

    def _leaning(self, signal: Signal, piece: str) -> float:
        if not signal.anchors and not signal.counter_anchors:
            high, low = (
                _sigmoid(self._entailment(piece, side, 1)) if side else 0.0
                for side in (signal.hypotheses, signal.counter_hypotheses)
            )
            return high - low
        alike = self._resemblance(piece, signal.anchors, signal.counter_anchors, signal.neutral_anchors)
        # Only a message that leans somewhat needs a second opinion.
        gate = _ramp(abs(alike), *_GATE) * _ramp(abs(alike), *_SETTLED)
        side = signal.hypotheses if alike > 0 else signal.counter_hypotheses
        support = gate * _POLE_ENTAILMENT_WEIGHT * self._entailment(piece, side, 1) if gate else 0.0
        return math.copysign(max(0.0, abs(alike) + support), alike)

    def _between_poles(self, signal: Signal, previous: float) -> float:
        pieces = self._likeliest(signal.anchors, signal.counter_anchors) if self._words else []
        leanings = [self._leaning(signal, piece) for piece in pieces]
        # Weighted by strength, so that sentences without evidence do not dilute one that has it.
        leaning = sum(value * abs(value) for value in leanings) / (sum(map(abs, leanings)) or 1)
        if signal.memory:
            evidence = math.copysign(_ramp(abs(leaning), *_REMEMBERED_EVIDENCE), leaning)
        else:
            evidence = math.tanh(0.8 * leaning)
        kept = signal.memory * (1 - abs(evidence)) * (previous - signal.neutral)
        return max(-1.0 if signal.bipolar else 0.0, min(1.0, _from_neutral(signal, evidence) + kept))

    def _answered_sentence(self) -> str:
        """The sentence that the message answers: the agent's last question, or else its last sentence."""
        if not self._history or self._history[-1].speaker != "agent":
            return ""
        said = wording.sentences(self._history[-1].text[-1000:])
        return next((sentence for sentence in reversed(said) if sentence.endswith("?")), "".join(said[-1:]))

    @property
    def _invitation(self) -> float:
        """From 1, when the agent has just asked whether it is right, to -1, after a plain question."""
        if not self._agent_sentence:
            return 0.0
        if wording.is_check(self._agent_sentence):
            return 1.0
        check, question = (
            self._nearest(BACKGROUND[kind], self._agent_sentence)[0]
            for kind in ("agent_checks", "agent_questions")
        )
        if self._agent_sentence.endswith("?"):
            return 2 * _ramp(check - question, -0.1, 0.2) - 1
        return 0.6 + 0.4 * math.tanh(5 * (check - question))

    def _form(self, signal: Signal) -> float:
        if not self._words:
            return 0.0
        garbled = [
            self._resemblance(piece, signal.counter_anchors, (), signal.anchors) for piece in self._pieces[:2]
        ]
        # Real words, even misspelt ones, take few tokens; keyboard noise shatters.
        spelt = [word for word in self._words[:60] if word.isalpha()]
        shattered = sum(self._encoder.tokens(word) > max(1, len(word) / 3) for word in spelt) / max(
            2, len(spelt)
        )
        return 1 - _sigmoid(_SLOPE * (min(garbled) - 0.8) + 3 * shattered)

    def _effort(self, signal: Signal) -> float:
        if not self._words or len(self._pieces) > 1:
            return self._substance
        idle = self._resemblance(self._pieces[0], signal.counter_anchors, (), signal.anchors)
        return self._substance * (1 - 0.8 * _sigmoid(_SLOPE * (idle - _MIDPOINT)))

    def _similarity_to(self, text: str) -> float:
        return float(self._encoder.embed(text) @ self._encoder.embed(self._text))

    @property
    def _earlier(self) -> list[float]:
        """Similarity to each of the participant's recent messages."""
        if self._similarities is None:
            own = [line.text for line in self._history if line.speaker == "participant"][-_MESSAGES_COMPARED:]
            self._similarities = [self._similarity_to(wording.normalise(text)) for text in own]
        return self._similarities

    def _repetition(self) -> float:
        return _ramp(max(self._earlier, default=0.0), 0.65, 0.95)

    def _novelty(self) -> float:
        known = self._earlier + ([self._similarity_to(self._agent_sentence)] if self._agent_sentence else [])
        # A first message has nothing to differ from.
        return self._substance * (1 - _ramp(max(known), 0.1, 0.55) if known else 0.5)


def _from_neutral(signal: Signal, evidence: float) -> float:
    """Evidence from -1 to 1 on the signal's own scale."""
    room = signal.neutral if evidence < 0 < signal.neutral else 1 - signal.neutral
    return signal.neutral + evidence * room
