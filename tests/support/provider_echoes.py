"""The ways in which a server may spell a secret when it echoes one."""

import html
import json
import string
from base64 import b64encode, urlsafe_b64encode
from urllib.parse import quote, quote_plus

ENCODINGS = [
    str,
    quote_plus,
    html.escape,
    lambda text: quote(text, safe=""),
    lambda text: quote(quote(text, safe=""), safe=""),
    lambda text: repr(text.encode())[2:-1],
    lambda text: json.dumps(text)[1:-1].replace("/", "\\/"),
    lambda text: json.dumps(json.dumps(text))[3:-3],
    lambda text: "".join(c if c.isalnum() else f"\\u{ord(c):04X}" for c in text),
    lambda text: "".join(f"%{byte:02x}" for byte in text.encode()),
    lambda text: text.encode().hex(),
    lambda text: b64encode(text.encode()).decode(),
    lambda text: urlsafe_b64encode(text.encode()).decode().rstrip("="),
]
AWKWARD = string.ascii_letters + string.digits + "/+=#?&%\"'\\<@:-_"
