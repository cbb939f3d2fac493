"""`disentext export` and `disentext serve`: handing a model over, and trying it."""

import argparse
from pathlib import Path
from typing import Any

from disentext.api import load
from disentext.cli.flags import MODEL_HELP, add_methods, add_model, add_verb
from disentext.errors import DisentextError


def register(commands: Any) -> None:
    """Add the verbs `export` and `serve`."""
    parser = add_verb(commands, "export", _export, "write a model to a small folder, to hand over")
    add_model(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--license", metavar="ID", help="for the model card, such as cc-by-4.0")
    parser.add_argument(
        "--with-text",
        action="store_true",
        help="include its example sentences, the addresses among its words, and the corpus's name",
    )
    parser.add_argument("--push", metavar="OWNER/NAME", help="upload it to the Hugging Face Hub")
    parser.add_argument("--public", action="store_true", help="let anyone see the upload")

    parser = add_verb(commands, "serve", _serve, "try models on a page in your browser")
    parser.add_argument("models", nargs="+", metavar="RUN", help=MODEL_HELP)
    parser.add_argument("--port", type=int, help="default: 7860, or the next that is free")
    add_methods(parser)


def _export(args: argparse.Namespace) -> None:
    from disentext.experiments.reports.model_card import export
    from disentext.experiments.runs.exported import push
    from disentext.experiments.runs.opening import open_one

    if args.public and not args.push:
        raise DisentextError("--public needs --push")
    export(open_one(args.model, args.method), args.out, args.with_text, args.license)
    print(args.out)
    if args.push:
        print(push(args.out, args.push, args.public))


def _serve(args: argparse.Namespace) -> None:
    from disentext.experiments.runs.opening import open_model
    from disentext.inference.page import serve

    models = {}
    for name in args.models:
        presets = open_model(name, args.method).own_presets()
        models[name] = load(name, method=presets[0] if presets else None)
    serve(models, args.port)
