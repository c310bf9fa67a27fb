"""Compares the GPT-2 and ResNet samples with transformers and timm on the same weights. Exits with 1 if they differ.

Needs torch, safetensors, transformers, timm and Pillow, and downloads the models.
"""
import argparse
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from safetensors.torch import load_file

HERE = Path(__file__).resolve().parent
MODELS = ["openai-community/gpt2", "distilbert/distilgpt2", "timm/resnet18.a1_in1k"]
TOLERANCE = 1e-3
PROMPT = "In 1843, the first program for a computing machine was published. It's remarkable that"
TOKENS = 50


def run_tycho(**job):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job.json").write_text(json.dumps(job), encoding="utf-8")
        subprocess.run([HERE.parents[1] / "dev", "run", HERE / "models.lua", folder], check=True)
        return load_file(Path(folder, "results.safetensors"))


def texts():
    """Real prose and code, random mixes of awkward pieces, and each character of five planes before "'s"."""
    yield ""
    for name in ["README.md", "dev"]:
        yield (HERE.parents[1] / name).read_text(encoding="utf-8")
    pieces = [*" \t\n\r\v\0\x1c\x85\xa0\u2003\u200b\u3000\ufeff'.-_7²٣Ⅷé\u0301ßЖ字한😀", "  ", "'s", "'S", "'re", "'ll",
              "'ve", "'t", "'d", "'m", "the", "aaa", "2024", "<|endoftext|>", "<|endof"]
    generator = random.Random(1)
    for _ in range(2000):
        yield "".join(generator.choices(pieces, k=generator.randint(1, 12)))
    for plane in (0, 1, 2, 3, 14):
        codes = (code for code in range(plane << 16, (plane + 1) << 16) if not 0xD800 <= code < 0xE000)
        yield "".join(f"{chr(code)}'s" for code in codes)


def difference(name, ours, theirs):
    largest = (ours - theirs).abs().max().item()
    return f"{name} differ by at most {largest:.1e}", ours.shape == theirs.shape and largest <= TOLERANCE


def compare_gpt2(name, options):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    samples = list(texts())
    ours = run_tycho(model=name, device=options.device, texts=samples, prompt=PROMPT, tokens=TOKENS)
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForCausalLM.from_pretrained(name).eval()
    encoded = tokenizer(samples, verbose=False).input_ids
    same = sum(ours[f"text{i}"].tolist() == ids for i, ids in enumerate(encoded))
    yield f"{same} of {len(samples)} texts ({sum(map(len, encoded))} tokens) get the same ids", same == len(samples)
    prompt = tokenizer(PROMPT, return_tensors="pt")
    output = model(**prompt, labels=prompt.input_ids)
    output.loss.backward()
    yield difference("logits", ours["logits"], output.logits)
    yield difference("gradients of the position embeddings", ours["gradient"], model.transformer.wpe.weight.grad)
    greedy = model.generate(**prompt, do_sample=False, max_new_tokens=TOKENS, eos_token_id=None)[0, -TOKENS:]
    same = (ours["greedy"] == greedy).sum().item()
    yield f"{same} of {TOKENS} greedy tokens are the same", same == TOKENS


def compare_resnet(name, options):
    import timm
    from PIL import Image

    bands = [Image.effect_mandelbrot((640, 427), (-2, -1, 1, 1), 50)]
    bands += [gradient("L").resize((640, 427)) for gradient in (Image.linear_gradient, Image.radial_gradient)]
    image = Image.open(options.image).convert("RGB") if options.image else Image.merge("RGB", bands)
    with tempfile.NamedTemporaryFile(suffix=".png") as file:  # JPEG decoders differ in their rounding
        image.save(file.name)
        ours = run_tycho(model=name, device=options.device, image=file.name)
    model = timm.create_model("hf-hub:" + name, pretrained=True).eval()
    pixels = timm.data.create_transform(**timm.data.resolve_model_data_config(model))(image)[None]
    yield difference("prepared pixels", ours["pixels"], pixels)
    yield difference("logits", ours["logits"], model(pixels))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, help="names on Hugging Face")
    parser.add_argument("--device", default="cpu", help="Tycho's; PyTorch runs on the CPU")
    parser.add_argument("--image", help="a picture for the ResNet, instead of a drawn one")
    options = parser.parse_args()
    failed = False
    for name in options.models:
        for text, passed in (compare_resnet if "resnet" in name else compare_gpt2)(name, options):
            print(f"{'ok  ' if passed else 'FAIL'} {name}: {text}", flush=True)
            failed |= not passed
    sys.exit(failed)


if __name__ == "__main__":
    main()
