"""Showing text as text. Streamlit's Markdown would change it, and fetch what it links to."""

import re
from html import escape

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore

_PUNCTUATION = re.compile(r"([!-/:-@\[-`{-~])")
_AUTOLINK = re.compile(r"(?<=\w)(?=@|://)|(?<=www)(?=\.)|(?<=:)(?=\S)", re.IGNORECASE)


def plain(text: str) -> str:
    """For a label, caption or alert: Markdown that shows exactly `text`."""
    # Links and :emoji: are found after escapes are read, so an invisible joiner breaks them up.
    return _PUNCTUATION.sub(r"\\\1", _AUTOLINK.sub("\u2060", text)).replace("\n", "  \n")


def literal_html(text: str) -> str:
    """For `st.html` and Plotly: a person's text, unchanged."""
    return escape(text)


def _keep_stars_in_words(state: StateCore) -> None:
    """`2*3*4` is arithmetic, not emphasis."""
    for tokens in (block.children or [] for block in state.tokens):
        literal: list[bool] = []
        for index, token in enumerate(tokens):
            if token.type in ("em_open", "strong_open"):
                literal.append(index > 0 and tokens[index - 1].content[-1:].isalnum())
                restore = literal[-1]
            else:
                restore = token.type in ("em_close", "strong_close") and literal.pop()
            if restore:
                token.type, token.content = "text", token.markup


_markdown = MarkdownIt("commonmark", {"html": False, "breaks": True}).disable(
    ["image", "link", "autolink", "reference"]
)
_markdown.core.ruler.push("keep_stars_in_words", _keep_stars_in_words)


def reply_html(text: str) -> str:
    """A model's reply with its lists and emphasis, but without HTML, images or links."""
    return str(_markdown.render(text))
