"""What in a user's text is syntax and not prose. A model never sees it, so none can change it.

Each piece of syntax gets a short stand-in, and is put back afterwards. A stand-in is of one of
three kinds: a *break* between texts, such as a code block or a list's bullet; something *hidden*
within a sentence, such as a tag or a hard line wrap; or a *word*, such as inline code or a
long address, which a rewrite must keep.
"""

import io
from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

import regex
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from disentext.datamodules.text.sentences import ADDRESS, BLOCK_TAG

BREAK, HIDDEN, LINK, WRAP, WORD = "<p#{}>", "<i#{}>", "<a#{}>", "<w#{}> ", "{{{}}}"
LONG = 30  # Characters of an address. A writer would spend a token on every one or two.
WIDTHS, RAGGED = range(40, 121), 10  # Of wrapped text; and how short of that a full line may be.
GREETING = 25  # Characters. A shorter line may end anywhere.

# The labels of a subject, and of a reply or a forward, in the default writer's six languages.
# A short one begins other text too, such as `aw:)`, so a space or another label must follow it.
SUBJECT = r"""(?:subject|betreff|objet|asunto|oggetto|assunto)\ ?:\ *
    | (?:(?:re|aw|res|rif|fwd?|wg|tr|rv|enc)\ ?:)+\ +"""
PLACEHOLDER = r"""
      \$?(?P<braces>\{(?:[^{}\n]++|(?&braces))*+\})     # {name}, ${name} and {{ a.b | title }}
    | (?<![\w%]) (?: %\w+% | %(?:\(\w+\)|\d\$)?[-+\d.]*(?:l{0,2}[sdfiux]\b|@) | %\d\b )
    | (?<![\w$:/]) (?: [$:][a-z_]{2,}\b(?!:) | :\w+: | __\w+__ )
    | (?<![\w/.]) (?: (?:/[\w.-]*\w){2,} | [a-z]\w*_\w*[a-z\d]\b                # Paths and code.
        | \w+\.(?:py|js|json|ya?ml|txt|md|html?|csv|pdf|docx?|xlsx?|png|jpe?g|exe|sh)\b )
    | \[(?:[a-z_]{2,20}|(?-i:[A-Z][A-Z_\ ]+))\](?![(\[])
"""
_SYNTAX = regex.compile(
    rf"""(?P<hidden> \{{\\[^{{}}]*\}} | \[\^[^\]\s]+\]:? | <[piaw]\#\w+>  # Subtitles; footnotes.
        | (?<=^[\s>]*) (?:{SUBJECT})+                                    # An email's subject line.
        | <!\[CDATA\[ | \]\]> | (?<=^\s*) (?:"[\w.-]+"\s*:|\w+(?:[._]\w+)+\s*=) )  # Keys.
    | (?P<word> \b[a-z]:\\\S*\w )                                       # A path on Windows.
    | (?P<wrap> (?:\\[nrt]\ ?)+ )
    | (?P<word> \\(?:[ux][\da-f]{{2,4}}|[^\w\s'"]) | \{{[a-j]+\}} )
    | (?P<placeholder> {PLACEHOLDER} )
    | (?P<placeholder> {ADDRESS.pattern} )
    | (?P<markdown> (?!(?<=\pL)`\pL)`+ | < | !?\[ )""",
    regex.VERBOSE | regex.I | regex.M,
)
# HTML that may span lines, blank ones too: elements that hold code, comments, and long tags.
_VERBATIM = regex.compile(
    r"""<(code|kbd|pre|script|style)\b.*?</\1> | <!--.*?-->
    | <\w+(?=[^<>]*\n)(?:\s+[\w:-]+=(?:"[^"<]*"|'[^'<]*'))++[\w\s/]*>""",
    regex.VERBOSE | regex.I | regex.S,
)
# ICU's messages are texts within syntax, as in {count, plural, one {A text} other {Texts}}.
_ICU = regex.compile(
    r"\{\s*\w+\s*,\s*(?:plural|select|selectordinal)\s*,(?:\s*(?:offset:\d+\s*)?[=\w]+\s*\{"
    r"(?P<message>(?:[^{}]++|(?P<inner>\{(?:[^{}]++|(?&inner))*\}))*)\})+\s*\}"
)
_STAND_IN = regex.compile(r"<w#\w+> ?|<[pia]#\w+>|\{[a-z]+\}")
_PLAIN = regex.compile(r"""\p{L}[\p{L}\d ,.;!?'’"()-]*+\r?\n?""")  # Most text. It has no syntax.
_CODE = regex.compile(r"\s*[^<\s].*?(?:=|\w\(|[{};]$)", regex.S | regex.M)  # If it is indented.
_SIGNS = [*map(regex.compile, (*"<&`", r"\|", r"\*", r"<a#\w+>\s*<a#"))]
_SENTENCE_END = regex.compile(r"""[.!?…:]["'”’)*]*\s*$""")
_MARKDOWN = MarkdownIt("commonmark").enable("table").disable(["inline", "text_join"])
_MARKDOWN.validateLink = lambda url: True  # type: ignore[method-assign]


class Protected(NamedTuple):
    """A text with stand-ins for its syntax, and what each stands for."""

    text: str
    originals: dict[str, str]
    escaped: str = ""  # The quotation marks that the text writes only after a backslash.

    def restored(self, text: str) -> str:
        """A rewrite of the text, or a part of it, with the syntax put back."""
        for mark in self.escaped:
            text = text.replace(mark, f"\\{mark}")
        return _STAND_IN.sub(lambda match: self.originals.get(match[0].strip(), match[0]), text)


def protect(text: str) -> Protected:
    """Find the syntax of Markdown, HTML, templates and string files."""
    if _PLAIN.fullmatch(text):
        return Protected(text, {})
    originals: dict[str, str] = {}
    parts, end = [], 0
    for start, stop, kind in sorted(_syntax(text), key=lambda piece: (piece[0], -piece[1])):
        if end <= start < stop:  # What lies within another piece goes with it.
            # No digits, since a writer would count on from them.
            name = "".join(chr(ord("a") + int(digit)) for digit in str(len(originals)))
            originals[kind.format(name).strip()] = text[start:stop]
            parts += [text[end:start], kind.format(name)]
            end = stop
    shown = "".join([*parts, text[end:]])
    escaped = [mark for mark in "'\"" if 0 < shown.count(f"\\{mark}") == shown.count(mark)]
    if "<string" in text and "'" not in shown:  # Android's files, in which a new one needs it.
        escaped.append("'")
    for mark in escaped:
        shown = shown.replace(f"\\{mark}", mark)
    return Protected(shown, originals, "".join(escaped))


def passages(lines: Sequence[str]) -> Iterator[str]:
    """A file's lines, of which those of a block of code, a table or a wrapped text are joined."""
    tokens = _MARKDOWN.parse(text := "".join(" ".join(line.splitlines()) + "\n" for line in lines))
    blocks = (range(*t.map) for t in tokens if t.map and (t.type == "table_open" or _is_code(t)))
    joined = {number for block in blocks for number in block[:-1]} | _wrapped(lines)
    starts = [line.end() for line in regex.finditer("\n", text)]
    for element in _VERBATIM.finditer(text):
        joined.update(range(bisect(starts, element.start()), bisect(starts, element.end())))
    start = 0
    for number in range(len(lines)):
        if number not in joined:
            yield "".join(lines[start : number + 1])
            start = number + 1


def adds_syntax(source: str, rewrite: str) -> bool:
    """Whether a rewrite has more of the signs that are syntax somewhere, or has emptied a link."""
    return any(len(sign.findall(rewrite)) > len(sign.findall(source)) for sign in _SIGNS)


def _is_code(token: Token) -> bool:
    """A fence must be closed, or one stray line would hide the rest of a file."""
    if token.type == "fence":
        closed = len(range(*token.map or [0])) == token.content.count("\n") + 2
        return closed and not token.markup.startswith("~" * 5)  # That is a ruled line.
    indented = token.type == "code_block" and not _SENTENCE_END.search(token.content)
    return indented and bool(_CODE.match(token.content))


def _wrapped(lines: Sequence[str]) -> set[int]:
    """The lines that go on in the next one, because its first word had no room.

    A paragraph is wrapped if its sentences run on from full lines more often than they break off
    on short ones. So a file with one text on each line is not taken for wrapped text.
    """
    wrapped = set[int]()
    for _, group in groupby(enumerate(map(str.rstrip, lines)), lambda line: bool(line[1])):
        numbers, block = zip(*group, strict=True)
        width = max(
            (len(line) for line in block if " " in line), default=0
        )  # An address cannot be broken.
        full, votes = set[int](), 0
        for number, (line, following) in zip(numbers, pairwise(block), strict=False):
            is_full = width - len(line) - len("".join(following.split()[:1])) < RAGGED
            if is_full:
                full.add(number)
            if len(line) > GREETING and not _SENTENCE_END.search(line):
                votes += bool(regex.match(r"[> ]*(?:\p{Ll}|I\b)", following)) if is_full else -1
        text = " ".join(block)
        if votes > 0 and width in WIDTHS and not text.islower() and regex.search("[.!?]", text):
            wrapped |= full
    return wrapped


def _syntax(text: str) -> Iterator[tuple[int, int, str]]:
    """The start, the end and the kind of each piece of syntax."""
    for element in _VERBATIM.finditer(text):
        kind = BREAK if "\n" in element[0] else WORD if element[1] else HIDDEN
        yield element.start(), element.end(), kind
    lines = io.StringIO(text, newline="").readlines()  # To the parser, any CR ends a line.
    wraps, starts = _wrapped(lines), [0, *accumulate(map(len, lines))]
    place = begun = 0  # Where the prose so far has ended, and where its last stretch began.
    for token in _MARKDOWN.parse(text):
        if not token.map or token.nesting or _is_code(token):
            continue
        whole = token.type == "fence"
        pieces = lines[slice(*token.map)] if whole else token.content.split("\n")
        for number, piece in zip(range(*token.map), map(str.strip, pieces), strict=False):
            rest = text[(offset := max(place, starts[number])) : starts[number + 1]]
            piece = piece if piece in rest else rest.strip()  # The parser unescapes a table's \|.
            start = offset + rest.index(piece)
            if number - 1 in wraps and number > token.map[0]:
                yield place, start, WRAP
            else:
                yield from _inline(text[:place], begun)
                yield place, (begun := start), BREAK
            place = start + len(piece)
    yield from _inline(text[:place], begun)
    yield place, len(text), BREAK


def _inline(text: str, place: int) -> Iterator[tuple[int, int, str]]:
    """The syntax within prose, from `place` on."""
    state = StateInline(text, _MARKDOWN, {}, [])
    while match := _SYNTAX.search(text, place):
        start, place = match.span()
        if icu := _ICU.match(text, start):
            for begin, end in icu.spans("message"):
                yield start, begin, BREAK
                yield from _inline(text[:end], begin)
                start = end
            yield start, place, BREAK
        elif match["markdown"]:
            state.pos = start
            _MARKDOWN.inline.skipToken(state)
            if state.pos <= place:  # It opens nothing.
                continue
            if match[0].endswith("["):  # A link's text is prose.
                end = _MARKDOWN.helpers.parseLinkLabel(state, place - 1)
                yield start, place, LINK
                yield from _inline(text[:end], place)
                yield end, state.pos, LINK
            elif match[0] != "<" or ADDRESS.match(text, place):
                yield start, state.pos, WORD
            else:
                yield start, state.pos, BREAK if BLOCK_TAG.match(text, start) else HIDDEN
            place = state.pos
        elif match["placeholder"]:  # A short one tells the writer something, and is a fact.
            if place - start > LONG or " " in match[0]:
                yield start, place, WORD
        else:
            yield start, place, WORD if match["word"] else WRAP if match["wrap"] else HIDDEN
