"""Credentials that their shape gives away. Every repetition is bounded or possessive, so matching takes linear time."""

import re
from itertools import groupby
from typing import Final

from otel_trajeval.redaction.deadline import NO_DEADLINE, Deadline
from otel_trajeval.redaction.scanning import Found, word_mask

PRIVATE_KEY: Final = "a private key"
API_KEY: Final = "an API key"
POSSIBLE: Final = "a possible credential"  # worth masking, but sending one out is ordinary, or the shape is weak

_START: Final = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[23][0-9A-F]))"  # text often holds JSON, or a URL, escaped
_ISSUED: Final = r"""
    (?:sk|rk)[-_](?:live|test|proj|ant)[-_][\w-]{10,}+ | sk-[\w-]{20,}+     # Stripe, OpenAI, Anthropic
  | (?:AKIA|ASIA)[A-Z0-9]{16}                                              # AWS
  | AIza[\w-]{35} | ya29\.[\w.-]{19,}\w | GOCSPX-[\w-]{24,}+               # Google
  | gh[pousr]_\w{30,}+ | github_pat_\w{30,}+                               # GitHub
  | gl(?:pat|dt|rt|ptt)-[\w-]{20,}+(?:\.\w++)*+                            # GitLab
  | xox[abeprs]-[\w-]{10,}+ | xapp-\d-[\w-]{20,}+                          # Slack
  | SG\.[\w-]{20,30}\.[\w-]{30,}+                                          # SendGrid
  | (?:hf|npm|whsec)_[A-Za-z0-9]{24,}+                                     # Hugging Face, npm, webhooks
  | (?:gsk_|r8_|xai-|pplx-|lin_api_|ntn_|napi_|rubygems_)[A-Za-z0-9]{36,}+ # Groq, Replicate, xAI, Linear, Notion…
  | (?:do[opr]_v1_|shp(?:at|ca|pa|ss)_|dapi|sbp_|pul-)[0-9a-f]{32,}+       # DigitalOcean, Shopify, Databricks…
  | (?:lsv2_(?:pt|sk)|glsa)_[A-Za-z0-9]{32}_[0-9a-f]{8,}+                  # LangSmith, Grafana
  | (?:pypi-AgE|hv[sb]\.|ATATT3|nvapi-|glc_|sntry[su]_|pcsk_)[\w-]{50,}+   # PyPI, Vault, Atlassian, NVIDIA…
  | (?:dckr_pat_|sq0(?:atp|csp)-)[\w-]{22,}+                               # Docker, Square
  | tvly-(?:dev-|prod-)?[A-Za-z0-9]{30,}+ | PMAK-[0-9a-f-]{50,}+           # Tavily, Postman
  | (?:figd_|dp\.(?:pt|st|sa)\.|tskey-[a-z]{3,8}-)[\w-]{36,}+              # Figma, Doppler, Tailscale
  | pat-(?:na|eu)\d-[0-9a-f-]{36} | NRAK-[A-Z0-9]{27}                      # HubSpot, New Relic
  | AGE-SECRET-KEY-1[A-Z0-9]{50,}+
"""
_TOKEN: Final = re.compile(
    rf"""{_START}(?: ({_ISSUED})
      | (?:(?<![\w-])|(?<=\\[nrt])|(?<=%[23][0-9A-F])) (eyJ[\w-]{{8,}}+\.[\w-]{{8,}}+\.[\w-]{{8,}}+(?:\.[\w-]{{8,}}+)*+)
      | ((?<=\d{{6}}:)AA[\w-]{{33}} | (?<![\w-])eyJ[\w-]{{16,}}+(?:\.[\w-]*+){{1,3}}\.[\w-]{{8,}}+) )""",
    re.VERBOSE | re.ASCII,
)
_TOKEN_KINDS: Final = ("", API_KEY, "a signed token", POSSIBLE)  # by group
_SHORTEST_TOKEN: Final = b"w" * len("xoxb-0123456789")
_LONG_NAME: Final = re.compile(r"[_.-]*+(?:(?:[A-Z]?[a-z]{1,14}+|\d{1,4}+)(?:[_.-]++|$))++")
_PEM: Final = (
    r"(-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY[A-Z ]{0,10}-----"
    # With its last line, whatever lies between. One that was cut ends where its headers and base64 do.
    r"(?:(?:[^-]++|-(?!----))*+-----END [A-Z0-9 ]{0,40}-----"
    r"|(?:(?:Proc-Type|DEK-Info): [\w,-]++|(?:Version|Comment): [^\n\\-]*+|[\w\s+/=\\:,>])*+))"
)
_SCHEME: Final = r"((?=[A-Za-z]{0,200}[\d=._-][\w=])[\w.~+/=-]{16,}+)"
_USER: Final = r"""[^\s:/@"'<>]"""
# Each with a mark that all of its matches hold. The group is the secret.
_MARKED: Final = [
    (mark, kind, re.compile(pattern))
    for mark, kind, pattern in (
        ("-----BEGIN", PRIVATE_KEY, _PEM),
        ("---- BEGIN", PRIVATE_KEY, r"(---- BEGIN SSH2 ENCRYPTED PRIVATE KEY ----(?:[^-]++|-(?!---)){0,99}+)"),
        ("Q~", POSSIBLE, r"(?<![\w~.-])([\w~.-]{3}\dQ~[\w~.-]{31,34})"),  # Microsoft Entra
        ("Private-Lines", PRIVATE_KEY, r"Private-Lines: \d+\s((?:\s*+[A-Za-z0-9+/=]{4,}+(?![\w-]))++)"),  # PuTTY
        ("LS0tLS1CRUdJTi", POSSIBLE, r"(LS0tLS1CRUdJTi(?!BDRVJUSUZJQ0FU|BQVUJMSUM)[\w+/=]++)"),  # PEM in base64
        ("earer ", "a bearer token", rf"earer (?<=[Bb]earer ){_SCHEME}"),
        ("earer ", POSSIBLE, r"earer ([\w.~+/=-]{24,}+)"),
        ("Basic ", "a bearer token", rf"Basic {_SCHEME}"),
        ("://", "a password in a URL", r"://[^\s:/@]{0,64}:([^\s/@]{3,128})@"),
        # A password may hold `@` or `/` unescaped, and a token may stand in place of the user.
        ("://", POSSIBLE, r"""://[^\s:/"'<>]{0,128}:(?!\d{1,5}[/?#]|[$<{])((?:(?!://)[^\s"'<>]){3,4000})@\w"""),
        ("://", POSSIBLE, rf"://((?={_USER}{{0,40}}\d){_USER}{{20,}}+)(?::|:x-oauth-basic)?@"),
        ("hooks", POSSIBLE, r"hooks(?:\.slack\.com/\w{1,20}|(?<=/api/webhooks))/([\w/-]{20,}+)"),
        ("@tcp(", POSSIBLE, r":([^\s:>]{3,128})@tcp\("),
        ("jdbc:oracle", POSSIBLE, r"jdbc:oracle:\w{1,8}:\w{1,64}/([^\s@]{3,128})@"),
        ("$", POSSIBLE, r"(\$(?:2[aby]|[156y]|apr1|argon2i?d?)\$[\w./$=,+]{20,}+)"),  # a password's hash
    )
]
_BY_MARK: Final = [(mark, [each[1:] for each in group]) for mark, group in groupby(_MARKED, key=lambda each: each[0])]


def find_shapes(text: str, data: bytes, *, eager: bool, deadline: Deadline = NO_DEADLINE) -> list[Found]:
    found: list[Found] = []
    words = word_mask(data)
    start = words.find(_SHORTEST_TOKEN)
    while start >= 0:
        deadline.step()
        end = words.find(b" ", start)
        end = len(words) if end < 0 else end
        token = None if _LONG_NAME.fullmatch(text, start, end) else _TOKEN.search(text, start, end)
        while token:
            kind = _TOKEN_KINDS[token.lastindex or 0]
            if eager or kind != POSSIBLE:
                found.append((token.start(), token.end(), kind))
            token = _TOKEN.search(text, token.end(), end)
        start = words.find(_SHORTEST_TOKEN, end)
    for mark, patterns in _BY_MARK:
        # One character is far quicker to rule out than several.
        if mark[0] in text and mark in text:
            for kind, pattern in patterns:
                if eager or kind != POSSIBLE:
                    deadline.step(1 + len(text) // 1000)
                    found += [(match.start(1), match.end(1), kind) for match in pattern.finditer(text)]
    return found
