"""Prepares a message for the models: one spelling, and pieces short enough to judge."""

import re
import unicodedata

_CHAT_SPELLING = {
    "u": "you", "r": "are", "y": "why", "ur": "you're", "youre": "you're", "im": "i'm", "ive": "i've",
    "thats": "that's", "whats": "what's", "dont": "don't", "doesnt": "doesn't", "didnt": "didn't",
    "cant": "can't", "wont": "won't", "isnt": "isn't", "arent": "aren't", "wasnt": "wasn't",
    "wat": "what", "wut": "what", "dis": "this", "dat": "that", "rite": "right", "ya": "yeah",
    "thx": "thanks", "ty": "thank you", "tysm": "thank you so much", "pls": "please", "plz": "please",
    "gr8": "great", "idk": "i don't know", "idc": "i don't care", "nvm": "never mind", "rn": "right now",
    "tbh": "to be honest", "bs": "bullshit", "stfu": "shut the fuck up", "wtf": "what the fuck",
    "kys": "kill yourself", "kms": "kill myself", "gtg": "i have to go", "g2g": "i have to go",
    "brb": "back in a moment", "wanna": "want to", "gonna": "going to",
}  # fmt: skip
# The entailment model has no words for emoji, so the common ones are put into words.
_EMOJI = {
    "😀😃😄😁😊🙂☺😍🥰🤗🎉❤♥💕": "(happy)", "😂🤣😆": "(laughing)", "👍👌✅💯": "(good)", "🙏": "(thanks)",
    "😢😭😞😔☹🙁💔": "(sad)", "😰😨😱😟": "(scared)", "😡😠🤬": "(angry)", "👎": "(bad)",
    "🙄😒": "(annoyed)", "🖕": "(fuck you)",
}  # fmt: skip
_EMOJI_WORDS = {ord(emoji): f" {word} " for group, word in _EMOJI.items() for emoji in group}
_QUOTES = {ord("’"): "'", ord("‘"): "'", ord("“"): '"', ord("”"): '"', 0xFE0F: ""}
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\s*\n\s*")
_CLAUSE_END = re.compile(r"[,;] | (?:and|but|because) (?=(?:i|you|he|she|it|we|they|my)\b)")
_WHOLE_WORDS = 25
_PIECE_WORDS = 40
_MOST_PIECES = 200
_OPENINGS = {
    "yes": re.compile(r"(yes|yeah|yep|yup|sure|ok|okay|right)\b"),
    "no": re.compile(r"(no|nope|nah)\b(?!,? (problem|worries|idea|thank|one|need|rush))"),
}
_CHECK = re.compile(
    r"\b(confirm\w*|verify|(correct|right|ok|okay)\?|you (mean|meant|said)\b|so you\b"
    r"|(is|are) (that|this|these)( \w+)? (correct|right)|underst(and|ood) (you|that|this))"
)
_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*")


def words(text: str) -> list[str]:
    return _WORD.findall(text)


def normalise(text: str) -> str:
    """Letter case, a final full stop and chat spelling are style; anchors and messages both lose them."""
    text = unicodedata.normalize("NFKC", text.encode(errors="replace").decode()).lower().translate(_QUOTES)
    text = re.sub(r"([^\d\s])\1{3,}", r"\1\1\1", text).translate(_EMOJI_WORDS)
    # A number before "kms" makes it a distance.
    text = re.sub(r"(?<=\d) ?kms\b", " km", text)
    text = _WORD.sub(lambda word: _CHAT_SPELLING.get(word[0], word[0]), text)
    text = " ".join(text.split())
    return text + "." if text[-1:].isalnum() else text


def sentences(text: str) -> list[str]:
    return [sentence for part in _SENTENCE_END.split(text) if (sentence := normalise(part))]


def pieces(text: str) -> list[str]:
    """A short message whole; a long one by sentences, so that no part is drowned or cut off."""
    if len(text.split()) <= _WHOLE_WORDS:
        return [normalise(text)]
    found = []
    for sentence in sentences(text):
        for clause in _CLAUSE_END.split(sentence) if len(sentence.split()) > _PIECE_WORDS else [sentence]:
            tokens = clause.split()
            # Windows over what is still too long overlap, so that a phrase survives whole in one of them.
            starts = range(0, len(tokens) - 8, 8) if len(tokens) > _PIECE_WORDS else [0]
            size = 16 if len(starts) > 1 else _PIECE_WORDS
            found += [normalise(" ".join(tokens[start : start + size])) for start in starts]
    found = list(dict.fromkeys(found)) or [""]
    return found if len(found) <= _MOST_PIECES else found[: _MOST_PIECES // 2] + found[-_MOST_PIECES // 2 :]


def opens_with(answer: str, normalised: str) -> bool:
    return bool(_OPENINGS[answer].match(normalised))


def is_check(normalised: str) -> bool:
    """Whether an agent's words ask for confirmation. An embedding would see only what is to be confirmed."""
    return bool(_CHECK.search(normalised))
