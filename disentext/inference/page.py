"""`disentext serve`: a page on loopback in which to try models."""

import re
from collections.abc import Mapping
from difflib import SequenceMatcher
from html import escape
from typing import Any

from disentext import hub
from disentext.errors import DisentextError
from disentext.inference.model import Model
from disentext.styles import Named, style_key

LONGEST = 5000  # Characters.
CSS = """
.rewrite {white-space: pre-wrap; font-size: 1.15em; margin-bottom: 1em}
.rewrite del {background: #f8717140} .rewrite ins {background: #4ade8050; text-decoration: none}
"""


def marked(source: str, rewrite: str) -> str:
    """The rewrite as HTML, with what it has lost struck out and what it has gained marked."""
    old, new = (re.findall(r"\w+|\W", text) for text in (source, rewrite))
    parts = []
    for kind, a, b, c, d in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        lost, gained = escape("".join(old[a:b])), escape("".join(new[c:d]))
        changes = f"<del>{lost}</del>" * bool(lost) + f"<ins>{gained}</ins>" * bool(gained)
        parts.append(gained if kind == "equal" else changes)
    return "".join(parts)


def rewrites(models: Mapping[str, Model], text: str, style: Named, strength: float | None) -> str:
    """Each model's rewrite, or why it has none."""
    if len(text) > LONGEST:
        return f"<p>Give at most {LONGEST:,} characters.</p>"
    parts = []
    for name, model in models.items() if text.strip() else ():
        used = model.strength if strength is None else strength
        each = used.items() if isinstance(used, Mapping) else [("", used)]
        told = ", ".join(f"{attribute} {own:g}".strip() for attribute, own in each)
        try:
            ((rewrite, outcome),) = model.outcomes(text, style, strength=used)
            shown, remark = marked(text, rewrite), f" · {outcome and outcome.status}"
        except DisentextError as error:
            shown, remark = f"<i>{escape(str(error))}</i>", ""
        heading = (
            f"<b>{escape(name)}</b> · {escape(model.method)} · strength {escape(told)}{remark}"
        )
        parts.append(f'<p>{heading}</p><div class="rewrite">{shown}</div>')
    return "".join(parts)


def serve(models: Mapping[str, Model], port: int | None, block: bool = True) -> Any:
    gradio = hub.optional("gradio")
    styles = list({style_key(s): s for model in models.values() for s in model.styles}.values())
    with gradio.Blocks(title="disentext", analytics_enabled=False) as page:
        text = gradio.Textbox(
            label="Sentence", placeholder="Type one, and press Enter", autofocus=True
        )
        with gradio.Row():
            several = any(len(model.attributes) > 1 for model in models.values())
            chosen = styles[-1:] if several else styles[-1]
            label = "Attributes to change" if several else "Style"
            style = gradio.Dropdown(styles, value=chosen, label=label, multiselect=several)
            own = gradio.Checkbox(True, label="Each model's default strength")
            strength = gradio.Slider(0, 4, 1, step=0.25, label="Strength")
        button, shown = gradio.Button("Rewrite", variant="primary"), gradio.HTML()
        given, handling = [text, style, own, strength], {"trigger_mode": "always_last"}

        def show(text: str, to: Named, own: bool, strength: float) -> str:
            return rewrites(models, text, to, None if own else strength)

        asked = [text.submit, button.click, style.input, own.input]
        gradio.on(asked, show, given, shown, api_name="rewrite", **handling)
        handling["api_visibility"] = "private"
        strength.change(lambda: False, None, own, **handling).then(show, given, shown, **handling)
    # The default theme would fetch its fonts from Google.
    theme = gradio.themes.Base(font=["system-ui"], font_mono=["monospace"])
    local = {"server_name": "127.0.0.1", "share": False, "ssr_mode": False, "quiet": True}
    try:
        page.launch(server_port=port, theme=theme, css=CSS, prevent_thread_lock=True, **local)
    except OSError as error:
        raise DisentextError(f"cannot listen on port {port}; choose another --port") from error
    print(page.local_url, flush=True)
    if block:
        page.block_thread()
    return page
