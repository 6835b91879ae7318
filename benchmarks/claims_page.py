"""Rewrite the results in docs/claims.md, and their figures, from a run of `featrace reproduce`.

featrace reproduce --data CIFAR10 --curves CURVES --out runs/claims
python benchmarks/claims_page.py runs/claims

Claims that the run did not judge keep their sections. The run's report has each method in full.
"""

import argparse
import io
import re
from pathlib import Path

from PIL import Image

from featrace import Run
from featrace.jobs.reproduce.catalogue import CLAIMS
from featrace.reporting.figures import house_style
from featrace.reporting.pages.reproduce import claim_plots

DOCS = Path(__file__).parents[1] / "docs"
START, END = "<!-- Written by benchmarks/claims_page.py. -->", "<!-- End of what it writes. -->"


def text(prose):
    return re.sub(r"([|*<\\$])", r"\\\1", prose)


def save_figure(run, claim, path):
    """A claim's panels side by side, in few colours to keep the file small."""
    panels = []
    with house_style():
        for axes in claim_plots(run, claim):
            buffer = io.BytesIO()
            axes.figure.savefig(buffer, format="png", dpi=90)
            panels.append(Image.open(buffer))
    width, height = panels[0].size
    sheet = Image.new("RGB", (width * len(panels), height), "white")
    for number, panel in enumerate(panels):
        sheet.paste(panel, (number * width, 0))
    colours = 256 if any(panel["heatmap"] for panel in claim["panels"]) else 64
    sheet.quantize(colours, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
        path, optimize=True
    )


def unmet(check):
    ends = {"at least": check["low"], "at most": check["high"]}
    needed = " and ".join(f"{words} {end:.3g}" for words, end in ends.items() if end is not None)
    value = "no value" if check["value"] is None else f"{check['value']:.3g}"
    if check["standard_error"]:
        value += f" ± {check['standard_error']:.2g}"
    label = "Fails" if check["outcome"] == "fails" else "Undecided"
    return f"- {label}: {text(check['what'])}. It is {value}, and the claim needs {needed}."


def short_source(source):
    """The page's first lines give both citations."""
    return source.replace(" et al. 2022", "").replace(" of their code", "")


def section(claim):
    name, verdict = claim["name"], claim["verdict"]
    if claim["errata"]:
        verdict += ", with an erratum" if verdict == "holds" else ", even with its erratum mended"
    captions = dict.fromkeys(panel["caption"] for panel in claim["panels"] if panel["caption"])
    method = f"{claim['setting'].rstrip('.')}."
    # A reader who would dispute such a verdict needs to know how we read the source.
    if claim["verdict"] != "holds" or claim["evidence"] == "chosen-setting":
        method += f" {claim['choices']}"
    paragraphs = [
        f"### {name}",
        f"{text(short_source(claim['source']))}: {text(claim['expected'])}",
        *(f"**Erratum.** {text(erratum)}" for erratum in claim["errata"]),
        f"**{verdict.capitalize()}.** {text(claim['measured'])}",
        "\n".join(unmet(check) for check in claim["checks"] if not check["passed"]),
        f"![{name}](images/claims/{name}.png)",
        text(" ".join(captions)),
        f"Setting: {text(method)}",
    ]
    return "\n\n".join(filter(None, paragraphs))


def overview(sections):
    groups = {}
    for name, written in sections.items():
        verdict = re.search(r"^\*\*(Holds|Differs|Inconclusive)", written, re.M)[1].lower()
        groups.setdefault((CLAIMS[name].evidence, verdict), []).append(f"[{name}](#{name})")
    rows = ["| Evidence | Verdict | Count | Claims |", "|---|---|---|---|"]
    for (evidence, verdict), links in groups.items():
        rows.append(f"| `{evidence}` | {verdict} | {len(links)} | {', '.join(links)} |")
    return "\n".join(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", help="the folder that `featrace reproduce` wrote")
    run = Run.load(parser.parse_args().run)
    if (run["settings"]["scale"], run["seed"]) != ("laptop", 0):
        raise SystemExit("The page gives the results of --scale laptop --seed 0.")
    page = DOCS / "claims.md"
    before, rest = page.read_text(encoding="utf-8").split(START)
    results, after = rest.split(END)
    sections = {part.split()[1]: part.strip() for part in re.split(r"(?m)^(?=### )", results)[1:]}
    for claim in run["claims"]:
        print(f"{claim['name']:24} {claim['verdict']:12} {claim['seconds']:7.1f} s")
        if claim["panels"] and claim["verdict"] != "not-run":
            save_figure(run, claim, DOCS / "images" / "claims" / f"{claim['name']}.png")
            sections[claim["name"]] = section(claim)
    sections = {name: sections[name] for name in CLAIMS if name in sections}
    for name in sections:
        if f"### {name}\n" in after:
            print(f"{name} now has a full result. Remove its section from the end of the page.")
    parts = [before + START, overview(sections), *sections.values(), END + after]
    page.write_text("\n\n".join(parts), encoding="utf-8")


if __name__ == "__main__":
    main()
