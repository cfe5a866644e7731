"""The local provider against plain transformers, in one run.

python -m benchmarks.local_model {speed,fidelity,chat,guidance} [--model NAME_OR_FOLDER]
"""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
import torch
import transformers

from cai.providers import Message, ModelSettings, Request, open_model
from cai.providers.local.download import download
from cai.providers.registry import DEFAULT_LOCAL

SYSTEM = "You are a conversational partner in a text chat. Write plain, natural prose."
MESSAGES = (
    "I have been thinking about moving to a new city.",
    "You're completely wrong",
    "How do I make friends as an adult?",
    "My sister and I had an argument last night.",
    "I started learning the cello this year.",
    "Why is the sky blue?",
    "Work has been dull lately.",
    "Can you suggest something for dinner?",
    "I watched a film about octopuses.",
    "That's not what I meant at all.",
)
GUIDANCE = {
    "none": "",
    "terse": "Be terse: answer in one short sentence.",
    "curious": "You are curious. End your reply by asking the person one question about what they said.",
}


def request(text, guidance="", history=()):
    return Request("reply", SYSTEM, (*history, Message("user", text)), guidance)


def plain_network(model, dtype):
    source = model.loader.source
    folder = source if Path(source).is_dir() else download(source, lambda *_: None)
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype)


def speed(model, runtime):
    """Tokens a second after the first, and while reading a prompt. The engines take turns."""
    prompt, written = runtime.prompt(request("Tell me a long story about a fox.")), 24
    networks = {f"transformers {dtype}": plain_network(model, dtype) for dtype in ("auto", "float32")}

    def ours():
        context, tokens, stamps = runtime.engine.new_context(), prompt, [time.perf_counter()]
        for _ in range(written + 1):
            tokens = [int(context.read(tokens).argmax())]
            stamps.append(time.perf_counter())
        return stamps

    def plain(network):
        class Clock(transformers.generation.BaseStreamer):
            def put(self, _):
                stamps.append(time.perf_counter())

            def end(self):
                pass

        stamps, count = [], written + 1
        limits = {"min_new_tokens": count, "max_new_tokens": count}
        network.generate(torch.tensor([prompt]), do_sample=False, streamer=Clock(), **limits)
        return stamps

    runs = {name: [] for name in ("ours", *networks)}
    for _ in range(3):
        for name, results in runs.items():
            results.append(ours() if name == "ours" else plain(networks[name]))
    writing = {name: statistics.median(written / (s[-1] - s[1]) for s in runs[name]) for name in runs}
    for name, rate in writing.items():
        reading = statistics.median(len(prompt) / (s[1] - s[0]) for s in runs[name])
        print(f"{name}: writes {rate:.1f}/s (ours {writing['ours'] / rate:.1f}x), reads {reading:.0f}/s")


def fidelity(model, runtime):
    """Next-token predictions against float32: on the model's own replies, and on unforeseeable text."""
    samples = {"own replies": []}
    for text in MESSAGES[:6]:
        reply = model.generate(request(text), lambda so_far: len(so_far.split()) < 40).text
        samples["own replies"].append((runtime.prompt(request(text)), runtime.encode(reply)))
    samples["unrelated sentences"] = [
        (runtime.prompt(request("Go on.")), runtime.encode("\n".join(MESSAGES)))
    ]
    network = plain_network(model, "float32")
    for name, pairs in samples.items():
        exact, ours, targets = [], [], []
        for prompt, tokens in pairs:
            with torch.inference_mode():
                exact.append(network(torch.tensor([prompt + tokens])).logits[0, len(prompt) - 1 : -1])
            context = runtime.engine.new_context()
            ours += [context.read(step) for step in (prompt, *([token] for token in tokens[:-1]))]
            targets += tokens
        exact, ours = torch.cat(exact).log_softmax(1), torch.tensor(np.stack(ours)).log_softmax(1)
        perplexity = [torch.nn.functional.nll_loss(x, torch.tensor(targets)).exp() for x in (ours, exact)]
        print(
            f"{name}, {len(targets)} tokens: same first choice "
            f"{(exact.argmax(1) == ours.argmax(1)).float().mean():.1%}, "
            f"KL {(exact.exp() * (exact - ours)).sum(1).mean():.4f}, "
            f"perplexity {perplexity[0]:.3f} against {perplexity[1]:.3f}"
        )


def chat(model, _):
    """Time to the first word in a short and a long chat, which take turns. The guidance keeps changing."""
    reply = Message("assistant", "I see what you mean, and I would like to hear more. It often takes time.")
    past = [message for text in MESSAGES * 3 for message in (Message("user", text), reply)]
    histories, calls = {"short": [], "long": past}, {"short": [], "long": []}
    for turn, text in enumerate(MESSAGES[1:7]):
        for name, history in histories.items():
            asked = request(text, GUIDANCE["terse" if turn % 2 else "curious"], history)
            calls[name].append(model.generate(asked, lambda _: False))
            history += [Message("user", text), reply]
    for name, (unread, *later) in calls.items():
        median = statistics.median(call.first_text_seconds for call in later)
        print(
            f"{name} chat, up to {later[-1].input_tokens} tokens: first word after {median:.2f} s "
            f"({unread.first_text_seconds:.1f} s with nothing cached)"
        )


def guidance(model, _):
    """Whether guidance at the end of the prompt is followed."""
    for name, words in GUIDANCE.items():
        calls = [model.generate(request(text, words), lambda t: len(t.split()) < 80) for text in MESSAGES]
        length = statistics.median(len(call.text.split()) for call in calls)
        questions = sum("?" in call.text for call in calls)
        print(f"{name}: median {length:g} words, a question in {questions} of {len(calls)}")


def main():
    parts = {part.__name__: part for part in (speed, fidelity, chat, guidance)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--model", default=DEFAULT_LOCAL.removeprefix("local:"))
    arguments = parser.parse_args()
    transformers.logging.disable_progress_bar()
    model = open_model(ModelSettings(name=f"local:{arguments.model}", temperature=0))
    started = time.perf_counter()
    runtime = model.loader.runtime(3600)
    print(f"{runtime.version}, loaded in {time.perf_counter() - started:.0f} s")
    for name in arguments.parts:
        parts[name](model, runtime)


if __name__ == "__main__":
    main()
