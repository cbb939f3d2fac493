"""`disentext serve`: a page on loopback in which to try models."""

import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from difflib import SequenceMatcher
from html import escape
from logging.handlers import BufferingHandler
from typing import Any
from unittest.mock import patch

from disentext import hub
from disentext.datamodules.text.lines import lines_of
from disentext.datamodules.text.markup import passages
from disentext.errors import DisentextError
from disentext.inference.model import Model

LONGEST = 5000  # Characters.
KEEP = "(leave as it is)"
# Struck-out words cannot be selected, so a copy of the changes is the clean rewrite too.
CSS = """
main {max-width: 60rem !important}
.changes {white-space: pre-wrap; overflow-wrap: anywhere; unicode-bidi: plaintext}
.changes del {background: #f8717140; margin-right: .2em; user-select: none}
.changes ins {background: #4ade8050; text-decoration: none}
.notice {border-left: 4px solid #f59e0b; background: #f59e0b20; padding: .3em .7em}
"""


def with_changes(source: str, rewrite: str) -> str:
    """The rewrite as HTML, with what it has lost struck out and what it has gained highlighted."""
    old, new = (re.findall(r"\w+|\W", text) for text in (source, rewrite))
    parts = []
    for kind, a, b, c, d in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        lost, gained = escape("".join(old[a:b])), escape("".join(new[c:d]))
        if kind in ("delete", "replace"):
            parts.append(f"<del>{lost}</del>")
        parts.append(f"<ins>{gained}</ins>" if kind in ("insert", "replace") else gained)
    return "".join(parts)


def notice(message: str) -> str:
    """A warning or an error, as HTML."""
    return f'<p class="notice">{escape(message)}</p>'


@contextmanager
def logged_warnings() -> Iterator[list[logging.LogRecord]]:
    """A list that collects the package's warnings, which the terminal still gets too."""
    logger, handler = logging.getLogger("disentext"), BufferingHandler(LONGEST)
    handler.setLevel(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)


def answer(
    model: Model, text: str, choices: Mapping[str, str], strength: float | None
) -> tuple[str, str]:
    """A model's rewrite as plain text, and HTML that shows its changes, failures and warnings.

    `choices` has the value of each attribute's menu. Each part succeeds or fails by itself.
    """
    if not text.strip() or len(text) > LONGEST:
        return "", notice(f"Type or paste some text to rewrite, of up to {LONGEST:,} characters.")
    target = {name: choices[name] for name in model.attributes if choices[name] != KEEP}
    if not target:
        return "", notice("Choose what to change, in the menus above.")
    to = target if len(model.attributes) > 1 else target.values()
    try:
        with logged_warnings() as warnings:
            lines = list(model.outcomes(passages(lines_of(text)), to, strength=strength))
    except DisentextError as error:
        return "", notice(str(error))

    rewrite = "".join(line.rewrite for line in lines)
    changes = "".join(with_changes(line.source, line.rewrite) for line in lines)
    messages = [
        f"“{part}” is left as it was: {reason}." for line in lines for part, reason in line.failures
    ]
    if not messages and rewrite == text:
        messages.append("The text has this style already.")
    messages += [warning.getMessage() for warning in warnings]
    return rewrite, f'<p class="changes">{changes}</p>' + "".join(map(notice, messages))


def introduction(name: str, model: Model) -> str:
    """HTML with a model's name, its default strength, and any doubt about its training."""
    with logged_warnings() as warnings:  # A model gives these only once, at its first use.
        model.rewrite([], model.styles[-1])
    strengths = model.strength if isinstance(model.strength, Mapping) else {"": model.strength}
    strength = ", ".join(f"{attribute} {value:g}" for attribute, value in strengths.items())
    about = escape(f"{model.method}, with a default strength of {strength}")
    notices = "".join(notice(warning.getMessage()) for warning in warnings)
    return f"<h3>{escape(name)}</h3><p>{about}</p>{notices}"


def build_page(gradio: Any, models: Mapping[str, Model]) -> Any:
    """The page: a box for text, a menu for each attribute, and each model's answer."""
    values: dict[str, list[str]] = {}  # Of each attribute. A menu starts at its last.
    for model in models.values():
        for place, (attribute, names) in enumerate(model.attributes.items()):
            menu = values.setdefault(attribute, [])
            menu += names
            if len(model.attributes) > 1:
                menu.insert(len(menu) if place else 0, KEEP)

    with gradio.Blocks(title="disentext", analytics_enabled=False) as page:
        gradio.HTML("<h1>Rewrite text in another style</h1>", padding=False)
        text = gradio.Textbox(
            label="Your text", placeholder="Type or paste it, and press Enter", autofocus=True
        )
        with gradio.Row():
            menus = [
                gradio.Dropdown([*dict.fromkeys(names)], value=names[-1], label=attribute)
                for attribute, names in values.items()
            ]
        default = gradio.Checkbox(True, label="Use the default strength")
        slider = gradio.Slider(0, 4, 1, step=0.25, label="Strength", visible=False)
        button, outputs = gradio.Button("Rewrite", variant="primary"), []
        for name, model in models.items():
            gradio.HTML(introduction(name, model), padding=False)
            outputs.append(gradio.Textbox(label="Rewritten", buttons=["copy"], interactive=False))
            outputs.append(gradio.HTML(padding=False))

        def show(text: str, use_default: bool, strength: float, *chosen: str) -> list[str]:
            request = text, dict(zip(values, chosen, strict=True))
            return [
                part
                for model in models.values()
                for part in answer(model, *request, None if use_default else strength)
            ]

        default.input(lambda checked: gradio.Slider(visible=not checked), default, slider)
        settings = [default, slider, *menus]
        triggers = [text.submit, button.click, *(setting.change for setting in settings)]
        gradio.on(triggers, show, [text, *settings], outputs, trigger_mode="always_last")
    return page


def serve(models: Mapping[str, Model], port: int | None, block: bool = True) -> Any:
    """Serve the page on 127.0.0.1, and print its address. With `block`, go on until Ctrl-C."""
    if port is not None and not 0 < port < 2**16:
        raise DisentextError(f"--port must be from 1 to 65535, not {port}")
    # Gradio requests its own page as it starts, and a proxy cannot reach that.
    with patch.dict(os.environ, no_proxy="*"):
        gradio = hub.optional("gradio")
        page = build_page(gradio, models)
        try:
            page.launch(
                server_name="127.0.0.1",
                server_port=port,
                share=False,
                ssr_mode=False,
                run_history=False,  # It would keep what is typed, in the browser.
                footer_links=[],
                # The default theme would fetch its fonts from Google.
                theme=gradio.themes.Base(font=["system-ui"], font_mono=["monospace"]),
                css=CSS,
                quiet=True,
                prevent_thread_lock=True,
            )
        except OSError as error:
            raise DisentextError(f"cannot listen on port {port}; choose another --port") from error
    print(page.local_url, flush=True)
    if block:
        page.block_thread()
    return page
