"""Times greedy generation by GPT-2 in transformers and in Tycho, in turns, and checks that the tokens are the same.

Usage: python bench/generation.py [--threads 2] [--tokens 50] [--rounds 3] [MODEL], with `tycho` on the PATH. Both sides
keep a cache of keys and values, and their times include reading the prompt. The model is downloaded on first use.
"""

import argparse
import math
import subprocess
import sys
import time
from pathlib import Path

import torch
from transformers import GPT2LMHeadModel

PROMPT = [818, 1248, 3559, 11, 262, 717, 1430, 329, 257, 14492, 4572, 373, 3199, 13]
SETTLE = 0.1  # lets the other side's threads stop spinning


def in_pytorch(model, tokens):
    prompt = torch.tensor([PROMPT])
    started = time.perf_counter()
    with torch.inference_mode():
        ids = model.generate(prompt, attention_mask=torch.ones_like(prompt), do_sample=False, use_cache=True,
                             max_new_tokens=tokens, eos_token_id=None, pad_token_id=0)
    return time.perf_counter() - started, ids[0, len(PROMPT):].tolist()


def answer_of(tycho):
    return tycho.stdout.readline().strip() or sys.exit("Tycho's side failed")


def in_tycho(tycho):
    print(*PROMPT, file=tycho.stdin, flush=True)
    seconds, *ids = answer_of(tycho).split()
    return float(seconds), list(map(int, ids))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="openai-community/gpt2", help="a folder, or a name on Hugging Face")
    for name, default in {"threads": 2, "tokens": 50, "rounds": 3}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    command = ["tycho", Path(__file__).with_suffix(".lua"), options.model, str(options.threads), str(options.tokens)]
    best = {"PyTorch": math.inf, "Tycho": math.inf}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as tycho:
        model = GPT2LMHeadModel.from_pretrained(answer_of(tycho)).eval()
        for _ in range(options.rounds):
            ids = {}
            for side, run in ("PyTorch", lambda: in_pytorch(model, options.tokens)), ("Tycho", lambda: in_tycho(tycho)):
                time.sleep(SETTLE)
                seconds, ids[side] = run()
                best[side] = min(best[side], seconds)
            if ids["PyTorch"] != ids["Tycho"]:
                sys.exit(f"the tokens differ: {ids}")
    weights = sum(parameter.nbytes for parameter in model.parameters())
    print(f"{'':10}{'tokens/s':>10}{'GB/s of weights':>17}")
    for side, seconds in best.items():
        print(f"{side:10}{options.tokens / seconds:10.1f}{weights * options.tokens / seconds / 1e9:17.1f}")
    print(f"speed-up {best['PyTorch'] / best['Tycho']:.2f}, with the same {options.tokens} tokens")


if __name__ == "__main__":
    main()
