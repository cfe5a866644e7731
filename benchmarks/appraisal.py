"""Times one live message at a time against a plain `SentenceTransformer.encode` call in the same run.

python -m benchmarks.appraisal [--precision float32]
"""

import argparse
import time

import numpy as np
import psutil

import uai
from tests.uai.scoring import SIGNALS, SUITES, signals_of, suite
from uai.encoder import Encoder
from uai.local import Message

REPLY = "I see what you mean. Could you tell me more about point {}?"


def conversation(settings, signals):
    """Appraises the next message of one long chat. Its own encoder keeps other arms' caches out."""
    encoder, history = Encoder(settings), []

    def appraise(text):
        message = Message(encoder, uai.Observation(text, tuple(history[-40:])))
        for signal in signals.values():
            message.nearest_anchor(signal, message.score(signal, None))
        history.extend(
            [uai.Utterance("participant", text), uai.Utterance("agent", REPLY.format(len(history)))]
        )

    appraise("Hello.")
    return appraise


def report(title, arms, messages):
    times = {name: [] for name in arms}
    # The arms take turns, so that other load on the machine falls on all alike.
    for text in messages:
        for name, run in arms.items():
            started = time.perf_counter()
            run(text)
            times[name].append(1000 * (time.perf_counter() - started))
            time.sleep(0.02)  # Live messages find the cores idle.
    length = np.median([len(text.split()) for text in messages])
    print(f"\n{title}: {len(messages)} messages, median {length:.0f} words")
    for name, taken in times.items():
        median, slow = np.quantile(taken, [0.5, 0.95])
        ratio = median / np.median(times["plain encode"])
        print(f"  {name:24} median {median:6.1f} ms   95th {slow:6.1f} ms   {ratio:4.1f} x encode")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--precision", choices=["int8", "float32"], default="int8")
    settings = uai.DetectorSettings(precision=parser.parse_args().precision)
    arms = {
        "appraisal": conversation(settings, SIGNALS),
        "appraisal with zurich": conversation(settings, SIGNALS | signals_of("zurich")),
        "appraisal with big-five": conversation(settings, SIGNALS | signals_of("big-five")),
    }
    print(f"Memory before torch is imported: {psutil.Process().memory_info().rss / 1e6:.0f} MB")

    from sentence_transformers import SentenceTransformer

    plain = SentenceTransformer(settings.embedding_model, device="cpu")
    plain.encode("Hello.")
    arms = {"plain encode": plain.encode} | arms
    short = (SUITES / "ordinary.txt").read_text(encoding="utf-8").splitlines()
    short += [row["text"] for row in suite("look_alikes")[::5] + suite("detections")[::10]]
    report("Chat", arms, list(dict.fromkeys(short)))
    sentences = [row["text"] + "." for row in suite("detections")[1::2]]
    report("Long", arms, [" ".join(sentences[start : start + 10]) for start in range(0, 100, 10)])


if __name__ == "__main__":
    main()
