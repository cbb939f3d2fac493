"""The curves that the report and the W&B workspace show, by their keys in a run's history."""

CURVES = {
    "Dev": {
        "dev/score": "Dev score",
        "dev/acc": "Style accuracy",
        "dev/self_bleu": "Self-BLEU",
        "dev/nll": "Reconstruction, nats a word",
    },
    "Divergence between the styles": {
        f"dev/{code}_{name}": f"{name.upper()} of the {code} code"
        for code in ("style", "content")
        for name in ("mad", "ed", "wd", "mmd")
    },
    "Training": {
        "train/loss": "Loss",
        "train/nll": "Reconstruction, nats a sentence",
        "train/kl_style": "KL of the style code",
        "train/kl_content": "KL of the content code",
        "train/bound": "Bound on I(s; c)",
        "train/beta": "β",
        "train/kl_weight": "KL weight",
        "train/learning_rate": "Learning rate",
    },
}
