"""The papers' tables and figures, as lists of runs and what to show of each."""

from collections.abc import Iterable, Iterator

from disentext.evaluation.curve import LEVEL
from disentext.experiments.methods import preset
from disentext.experiments.papers.attribute_rows import ON_ATTRIBUTES
from disentext.experiments.papers.beside_paper import Column, ScoreTable
from disentext.experiments.papers.claims import Claim, Claims
from disentext.experiments.papers.illustrations import CodeMaps, Rewrites, RewritesLike
from disentext.experiments.papers.results import Variant
from disentext.experiments.papers.table_or_figure import TableOrFigure
from disentext.experiments.papers.tradeoffs import BoundWeights, StrengthCurves


def _methods(*names: str) -> dict[str, Variant]:
    return {preset(name).title: Variant(name) for name in names}


def _drlst(name: str, **loss: float) -> Variant:
    return Variant("drlst", name, tuple((f"loss.{key}", value) for key, value in loss.items()))


def _divergences(code: str) -> dict[str, Column]:
    names = "mad", "ed", "wd", "mmd"
    return {name.upper(): Column(f"divergences.{code}.{name}", 3) for name in names}


YELP = ("yelp",)
TWO_CODES = _methods("drlst", "idel-minus", "idel")
BASELINES = _methods("ctrlgen", "caae", "arae", "bt")
TABLE_1 = BASELINES | TWO_CODES
IDEL_ABLATIONS = _methods("vae", "vae-style", "vae-content", "idel-minus", "idel-star", "idel")
BOUND_WEIGHTS = {
    "0 (IDEL⁻)": Variant("idel-minus"),
    "0.5": Variant("idel", "bound-0.5", (("loss.bound", 0.5),)),
    "The preset's (IDEL)": Variant("idel"),
    "10": Variant("idel", "bound-10", (("loss.bound", 10),)),
}
PENALTIES = {
    "None (IDEL⁻)": Variant("idel-minus"),
    "CLUB (IDEL)": Variant("idel"),
    "L1Out": Variant("idel", "l1out", (("loss.penalty", "l1out"),)),
    "HSIC": Variant("idel", "hsic", (("loss.penalty", "hsic"), ("loss.bound", 50))),
}
PRETRAINED = _methods("prompt", "idel-pretrained")
BOTH_DRLSTS = _methods("drlst-dae", "drlst")
DRLST_BASELINES = _methods(
    "style-embedding", "multi-decoder", "caae", "arae", "drg", "backtranslate", "cycle-rl"
)
DRLST_TABLE_2 = DRLST_BASELINES | BOTH_DRLSTS
DRLST_ABLATIONS = {
    "AE": _drlst("ae", mul_style=0, adv_style=0, mul_content=0, adv_content=0),
    "AE + mul(s)": _drlst("mul-s", adv_style=0, mul_content=0, adv_content=0),
    "AE + adv(s)": _drlst("adv-s", mul_style=0, mul_content=0, adv_content=0),
    "AE + mul(s) + adv(s)": _drlst("mul-adv-s", mul_content=0, adv_content=0),
    "DRLST": Variant("drlst"),
}
VOCABULARIES = {
    "All words": _drlst("bow-all", bow_stop_words=True, bow_style_words=True),
    "No sentiment words": _drlst("bow-no-sentiment", bow_stop_words=True),
    "No stop words": _drlst("bow-no-stop", bow_style_words=True),
    "Neither": Variant("drlst"),
}

GENERATION = {
    f"Gen. {name}": Column(f"generation.{name.lower()}") for name in ("ACC", "BLEU", "GM")
}
TRANSFER = {
    "ACC": Column("transfer.acc"),
    "BLEU": Column("transfer.bleu"),
    "S-BLEU": Column("transfer.self_bleu"),
    "GM": Column("transfer.gm"),
}
DRLST_TRANSFER = {
    "STA": Column("transfer.sta", 2),
    "CS": Column("transfer.cs", 2),
    "WO": Column("transfer.wo", 2),
    "PPL": Column("transfer.ppl", 0),
    "GM": Column("transfer.gm_drlst", 2),
}
PROBE = "leakage.style_in_content"
PROBE_NOTE = (
    "Probe: the balanced accuracy at reading the style from the content code, of a fresh logistic "
    "regression or MLP, whichever reads more."
)
DEFAULTS = {
    "Strength": Column("default_strength", 2),
    "ACC": Column("transfer_default.acc"),
    "S-BLEU": Column("transfer_default.self_bleu"),
    "ref-BLEU": Column("transfer_default.ref_bleu"),
    "PPL": Column("transfer_default.ppl"),
    "Joint": Column("transfer_default.joint"),
    "Probe": Column(PROBE),
}
DEFAULTS_NOTE = "Transfer to the style's mean code, at the strength chosen on dev. " + PROBE_NOTE
KEPT = f"self_bleu_at_{LEVEL}"
AT_LEVEL = {f"S-BLEU at {LEVEL}%": Column(KEPT), "Probe": Column(PROBE)}
AT_LEVEL_NOTE = (
    f"S-BLEU at {LEVEL}% is read off the line through the scores at strengths from 0 to 3, with "
    "the style's mean code. A dash means that a curve is missing or never gets there. "
    f"{PROBE_NOTE}"
)
EXAMPLE_NOTE = "IDEL and its ablations take the style of a random training sentence."


def _by_transfer(text: str, higher: str, lower: str) -> list[Claim]:
    """By the GM of the paper that makes the claim, and at equal accuracy."""
    by_gm = Claim(text, "100 × DRLST's GM", "transfer.gm_drlst", higher, lower, 100)
    if lower in IDEL_ABLATIONS or higher in IDEL_ABLATIONS:
        by_gm = Claim(text, "GM", "transfer.gm", higher, lower)
    return [by_gm, Claim(text, f"S-BLEU at {LEVEL}%", KEPT, higher, lower)]


def _beats(winner: str, others: Iterable[str], suffix: str = "") -> Iterator[Claim]:
    for name in others:
        yield from _by_transfer(f"{winner} beats {name}{suffix}", winner, name)


def _by_divergences(text: str, code: str, higher: str, lower: str) -> list[Claim]:
    return [
        Claim(text, f"1000 × {name}", column.key, higher, lower, 1000)
        for name, column in _divergences(code).items()
    ]


RIVALS = "DRLST", *BASELINES
CLAIMS = (
    *_by_transfer("The bound helps transfer", "IDEL", "IDEL⁻"),
    Claim("The bound takes style out of the content code", "probe", PROBE, "IDEL⁻", "IDEL"),
    *_by_transfer("Sampling is no worse than the closed form", "IDEL", "IDEL*"),
    *_beats("IDEL", RIVALS, " at transfer"),
    *(
        Claim(f"IDEL beats {name} at generation", "GM", "generation.gm", "IDEL", name)
        for name in RIVALS
    ),
    *_by_divergences("IDEL's content codes lie closer than DRLST's", "content", "DRLST", "IDEL"),
    *_by_divergences("IDEL's style codes lie further apart than DRLST's", "style", "IDEL", "DRLST"),
    Claim("IDEL disentangles better than DRLST", "probe", PROBE, "DRLST", "IDEL"),
    # DRLST calls 70% against a majority of 60% "slightly better" than a guess.
    *(
        Claim(f"{name}'s content code holds next to no style", "probe", PROBE, 60.0, name)
        for name in ("IDEL", "DRLST", "DRLST (DAE)")
    ),
    *_by_transfer("IDEL's classifier adds something", "IDEL⁻", "VAE + I(x; c)"),
    *_by_transfer("IDEL's content-only decoder adds something", "IDEL⁻", "VAE + I(s; y)"),
    *_by_transfer("DRLST's style classifier adds something", "AE + mul(s) + adv(s)", "AE + adv(s)"),
    *_by_transfer("DRLST's style adversary adds something", "AE + mul(s) + adv(s)", "AE + mul(s)"),
    *_by_transfer("DRLST's content losses add something", "DRLST", "AE + mul(s) + adv(s)"),
    *_by_transfer("Leaving words out of DRLST's bag helps", "DRLST", "All words"),
    *_by_transfer("DRLST's VAE beats its DAE", "DRLST", "DRLST (DAE)"),
    *_beats("DRLST", DRLST_BASELINES),
)
CLAIMED = BASELINES | IDEL_ABLATIONS | DRLST_ABLATIONS | DRLST_TABLE_2
# Not all of VOCABULARIES: "Neither" is DRLST again, and its seeds would count twice in the noise.
CLAIMED["All words"] = VOCABULARIES["All words"]

_ALL: list[TableOrFigure] = [
    ScoreTable(
        "table1",
        "IDEL's Table 1, conditional generation and style transfer",
        ("yelp", "personality"),
        TABLE_1,
        GENERATION | TRANSFER,
        f"Transfer follows each paper, at strength 1. {EXAMPLE_NOTE} DRLST takes the style's mean "
        "code, and the others its label.",
    ),
    StrengthCurves(
        "table1-curves",
        "Table 1's methods at equal accuracy",
        ("yelp", "personality"),
        TABLE_1,
        AT_LEVEL,
        AT_LEVEL_NOTE,
    ),
    Claims("table1-claims", "The claims about Table 1's methods", YELP, TABLE_1, CLAIMS),
    ScoreTable(
        "table2",
        "IDEL's Table 2, divergences of content codes",
        YELP,
        TABLE_1,
        _divergences("content"),
    ),
    ScoreTable(
        "table3",
        "IDEL's Table 3, divergences of style codes",
        YELP,
        TWO_CODES,
        _divergences("style"),
    ),
    RewritesLike("table4", "IDEL's Table 4, style from an example", YELP, _methods("idel")),
    ScoreTable("table6", "IDEL's Table 6, ablations", YELP, IDEL_ABLATIONS, TRANSFER, EXAMPLE_NOTE),
    BoundWeights(
        "bound-weight",
        "IDEL as the weight of its bound grows",
        YELP,
        BOUND_WEIGHTS,
        {name: TRANSFER[name] for name in ("ACC", "S-BLEU")} | AT_LEVEL,
        f"ACC and S-BLEU are at strength 1, from an example. {AT_LEVEL_NOTE}",
    ),
    CodeMaps("figure3", "IDEL's Figure 3, t-SNE", YELP, _methods("idel")),
    CodeMaps("figure4", "IDEL's Figure 4, t-SNE without the bound", YELP, _methods("idel-minus")),
    ScoreTable(
        "drlst-table1",
        "DRLST's Table 1, style read from each code",
        ("yelp", "amazon"),
        BOTH_DRLSTS,
        {c.title(): Column(f"latent_accuracy.{c}", 2, 0.01) for c in ("content", "style", "both")},
        "Ours is a fresh logistic regression's balanced accuracy, so chance is 0.50. The paper's "
        "code scores the classifiers that it trained with, and there guessing gives 0.60 on Yelp "
        "and 0.51 on Amazon.",
    ),
    ScoreTable(
        "drlst-table2",
        "DRLST's Table 2, style transfer",
        ("yelp", "amazon"),
        DRLST_TABLE_2,
        DRLST_TRANSFER,
        "The row that the paper calls Multi-Decoder is Zhao et al.'s, so it stands under ARAE. "
        "Authors' outputs are their released rewrites, scored by our evaluator.",
        {
            "Style-Embedding": "StyleEmbedding_Fu",
            "Multi-Decoder": "Multidecoder_Fu",
            "CAAE": "CrossAlignment_Shen",
            "Delete-Retrieve-Generate": "DeleteRetrieve_Li",
            "BackTranslate": "BackTranslation_Pr",
            "Cycle-RL": "UnpairedRL_Xu",
        },
    ),
    ScoreTable("drlst-table4", "DRLST's Table 4, ablations", YELP, DRLST_ABLATIONS, DRLST_TRANSFER),
    Rewrites("drlst-table5", "DRLST's Table 5, examples", YELP, BOTH_DRLSTS),
    ScoreTable(
        "drlst-table6",
        "DRLST's Table 6, words left out of the bag",
        YELP,
        VOCABULARIES,
        DRLST_TRANSFER,
    ),
    CodeMaps("drlst-figure2", "DRLST's Figure 2, t-SNE", YELP, BOTH_DRLSTS),
    Claims("claims", "The papers' claims", YELP, CLAIMED, CLAIMS),
    StrengthCurves(
        "penalties",
        "IDEL with each penalty on what its codes share",
        ("toy",),
        PENALTIES,
        {name: TRANSFER[name] for name in ("ACC", "S-BLEU")} | AT_LEVEL,
        f"ACC and S-BLEU are at strength 1, from an example. {AT_LEVEL_NOTE}",
    ),
    ScoreTable(
        "defaults",
        "The papers' methods at transfer's defaults",
        YELP,
        DRLST_TABLE_2 | TABLE_1,
        DEFAULTS,
        DEFAULTS_NOTE,
    ),
    ScoreTable(
        "idel",
        "IDEL alone",
        YELP,
        _methods("idel"),
        TRANSFER | AT_LEVEL,
        f"The first four are at strength 1, from an example. {AT_LEVEL_NOTE}",
    ),
    ScoreTable(
        "idel-amazon",
        "IDEL on a corpus that only DRLST's paper has",
        ("amazon",),
        TWO_CODES,
        TRANSFER | {"Probe": Column(PROBE)},
        f"At strength 1. {EXAMPLE_NOTE} DRLST takes the style's mean code.",
    ),
    ScoreTable(
        "idel-plus",
        "IDEL+",
        ("yelp", "amazon", "personality"),
        _methods("idel-plus"),
        DEFAULTS,
        DEFAULTS_NOTE,
    ),
    ScoreTable(
        "pretrained",
        "The methods with a pretrained model",
        YELP,
        PRETRAINED
        | {
            "IDEL (pretrained), no bound": Variant(
                "idel-pretrained", "no-bound", (("loss.bound", 0),)
            )
        },
        DEFAULTS,
        DEFAULTS_NOTE,
    ),
    Rewrites("pretrained-examples", "Ten test sentences", YELP, PRETRAINED),
]
TABLES = {item.name: item for item in (*_ALL, *ON_ATTRIBUTES)}
# No part of `all`, since they are in neither paper, and take hours or fetch larger models.
ON_REQUEST = ["pretrained", "pretrained-examples", *(item.name for item in ON_ATTRIBUTES)]
# These show our own work at its best, so they take the machine's profile. The others take `plain`.
OUR_OWN = ["idel-plus", *ON_REQUEST]
# Made whenever that table is.
COMPANIONS = {"table1": ("table1-curves", "table1-claims"), "pretrained": ("pretrained-examples",)}
