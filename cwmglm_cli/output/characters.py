"""Keep users' text harmless, and ours readable where only some characters can be shown."""

_PLAIN_FORMS = {"─": "-", "²": "2", "³": "3", "†": "+", "×": "x", "–": "-", "−": "-", "’": "'"}


def printable(text: str) -> str:
    """`text` on one line, with nothing that a terminal would obey."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in text)


def encodable(text: str, encoding: str | None, plain_marks: bool = False) -> str:
    """`text` with one stand-in for each character that `encoding` lacks, to keep alignment."""
    encoding = encoding or "utf-8"
    for character, plain in _PLAIN_FORMS.items():
        if plain_marks or not character.encode(encoding, "ignore"):
            text = text.replace(character, plain)
    return text.encode(encoding, "replace").decode(encoding)
