"""What a name, such as a key of JSON, a variable or a flag, says of its value."""

import re
from functools import lru_cache
from typing import Final

# A label says how much the value itself must show.
PASSWORD: Final = "password"  # nothing
PHRASE: Final = "phrase"  # nothing, and it may be several words
AUTHORIZATION: Final = "authorization"
COOKIE: Final = "cookie"
TOKEN: Final = "token"  # that it is no word
KEY: Final = "key"  # that it is long and random
CODE: Final = "code"  # digits
PHONE: Final = "phone"
SSN: Final = "ssn"
IBAN: Final = "iban"
CONTAINERS: Final = (PASSWORD, PHRASE, TOKEN, COOKIE)  # a list or an object with such a label holds secrets

LONGEST_NAME: Final = 80
# Every name that has a label holds one of these, in lower case. Each is sought from a rare letter, which is quicker.
STEMS: Final = re.compile(
    rb"p(?:ass(?!eng|ed|ing)|w(?:d|(?![a-z]))|in(?![gkt]|ned)|h(?:one|rase)|sk|(?<=otp)|at(?<=_pat)(?![a-z]))|jwt|k(?:ey|en(?<=token)|ie)"
    rb"|c(?:re(?:t(?<=secret)|d(?!it))|o(?:de|ntrase)|v[vc]|(?<=mnemonic))|uth(?!or[^i])|b(?:ile|an(?<=iban))|fied by"
    rb"|s(?:ig(?:nature|(?![a-z]))|sn|ess(?<![a-z]sess)|essid|essionid|alt|enha|ocial.security|ecurity.?answer)|l(?<=tel)(?<![a-z]tel)"
)
_WORD: Final = re.compile(r"[A-Z]+(?![a-zñ])|[A-Z]?[a-zñ]+")
_QUALIFIERS: Final = re.compile(
    r"(?:_(?:value|string|str|text|plain|raw|data|base|b|hex|pem|hash|confirm|confirmation|again|repeat|new|old"
    r"|current|prod|production|staging|dev|test|live|v|header|input|field|number|no))+$"
)
_NO_SECRET: Final = re.compile(
    r"^(?:has|is|use|require|requires|max|min|num|show)_"
    r"|(?:^|_)(?:page|next|continuation|pagination|cursor|sync|idempotency|pad|eos|bos|unk|sep|cls|mask|stop|first|last|per"
    r"|input|output|prompt|completion|total|cached|reasoning|unexpected)_?tokens?$"
    r"|(?:^|_)(?:public|pub|publishable|foreign|idempotency|cache|sort|partition|object|row|routing|dedup|s)_?keys?$"
    r"|(?:^|_)(?:boarding|first|second|day|season)_pass$"
)
_LABELS: Final = [
    (label, re.compile(rf"(?:{pattern})$"))
    for label, pattern in (
        (PHRASE, r"(?:pass|seed|recovery|secret)_?phrase|mnemonic"),
        (
            PASSWORD,
            r"pass(?:words?|wd|wort|code)|pwd|(?:_|bind|root)pw|_pass|security_answer|(?:store|key|require)pass|secrets?|contraseña|(?:^|_)senha"
            r"|mot_de_passe|identified_by|(?:^|_)psk|(?:recovery|backup)_codes?"
            r"|(?:api|access|secret|private|signing|encryption|master|account|subscription|licen[cs]e|auth)_?keys?"
            r"|(?:access|auth|refresh|api|session|bearer|security|private|bot|id)_?tokens?",
        ),
        (AUTHORIZATION, r"authori[sz]ation"),
        (COOKIE, r"cookies?"),
        (TOKEN, r"token|_tokens|(?:^|_)(?:pw|pass|auth|creds?|credentials?|jwt|salt)|_pat"),
        (KEY, r"(?:^|_)(?:key|sig|signature)|(?:app|write|read|admin)key|sess(?:ion)?_?id|^session"),
        (
            CODE,
            r"(?:^|_)(?:pin|cvv|cvc|t?otp)(?:_?code)?"
            r"|(?:security|verification|access|auth|authorization|mfa|fa|factor|sms|login|time)_?code",
        ),
        (PHONE, r"(?:phone|mobile|^tel)(?:number)?"),
        (SSN, r"(?:^|_)ssn|social_?security(?:number)?"),
        (IBAN, r"(?:^|_)iban"),
    )
]
_NO_VALUE: Final = re.compile(r"<[\w.-]{1,64}(?::[0-9a-f]{8})?>|")
_UUID: Final = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_WORDS_ALONE: Final = re.compile(r"(?:[A-Z]?[a-z]{1,14}+(?![a-z])|[A-Z]{1,14}+(?![A-Z])|[ _./:-])*+\d?")
_RANDOM: Final = re.compile(
    rf"(?!{_UUID}$)(?=.*?[A-Za-z0-9]{{16}})(?=.*?(?:\d[A-Za-z]|[a-z][A-Z]{{2}}))[\w+/=%~.-]{{20,}}"
)
_CASE_CHANGE: Final = re.compile(r"[a-z][A-Z]")
_VALUES: Final = {
    CODE: re.compile(r"\d{3,10}|\d{3}[ -]\d{3}|(?=.*\d)[A-Za-z0-9-]{6,}"),
    PHONE: re.compile(r"\d{7,15}"),
    SSN: re.compile(r"\d{3}[ .-]?\d\d[ .-]?\d{4}"),
    IBAN: re.compile(r"[A-Za-z]{2}\d\d[A-Za-z0-9 ]{10,40}"),
}
_ALWAYS: Final = re.compile(r"(?i)token|authorization|cookie|cvv|cvc|pin")


def label_of(name: str) -> str | None:
    return _label(name[-LONGEST_NAME:]) if name else None


@lru_cache(4096)
def _label(name: str) -> str | None:
    words = _QUALIFIERS.sub("", "_".join(_WORD.findall(name)).lower())
    if name == "OLDPWD" or _NO_SECRET.search(words):
        return None
    label = next((label for label, pattern in _LABELS if pattern.search(words)), None)
    return TOKEN if label == KEY and name.endswith("_KEY") else label  # a variable, which is seldom a key of a map


def kind_of(label: str) -> str:
    return label if label in (PHONE, SSN, IBAN) else "secret"


def fits(label: str, value: str) -> bool:
    """Whether a value is what the label suggests. Its beginning decides."""
    value = value[:200]
    if _NO_VALUE.fullmatch(value):
        return False
    if label in _VALUES:
        return _VALUES[label].fullmatch(value) is not None
    if label == KEY:
        return _RANDOM.fullmatch(value.removeprefix("base64:")) is not None
    if label in (TOKEN, AUTHORIZATION, COOKIE):
        return len(value) >= 8 and " " not in value and "://" not in value and not is_words(value)
    return True


def argument_fits(name: str, label: str, value: str) -> bool:
    """An argument is neither prose nor code, so its name counts for more than a word in a text does."""
    if _NO_VALUE.fullmatch(value):
        return False
    if label in (PHONE, SSN, AUTHORIZATION, COOKIE) or _ALWAYS.fullmatch(name):
        return True
    return fits(label, value) or (label == TOKEN and len(value) >= 8 and name.lower().endswith(("token", "pass")))


def is_words(value: str) -> bool:
    """As in prose or in a name in code. Random letters change their case more often."""
    return _WORDS_ALONE.fullmatch(value) is not None and len(_CASE_CHANGE.findall(value)) * 6 <= len(value)
