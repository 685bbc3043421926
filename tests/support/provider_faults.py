"""The ways in which the loopback provider can fail: `faults.QUOTA`, `faults.rate_limit(2)`."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Fault:
    """What the provider does in place of an ordinary reply."""

    status: int = 200
    message: str = ""  # {key} and {model} are filled in from the request
    code: str | None = None
    retry_after: float | None = None
    # For a 200: error_body, no_choices, cut_off, hang, trickle or drop.
    # For any status: raw, which sends just the message.
    delivery: str | None = None
    billed: bool = False  # the model answered, and the reply was lost on its way back
    on_anthropic: "Fault | None" = None  # where Anthropic says the same thing differently

    def in_format(self, format):
        if format == "anthropic" and self.on_anthropic:
            return self.on_anthropic
        return self


def rate_limit(retry_after=None):
    return replace(RATE_LIMIT, retry_after=retry_after)


SERVER_ERROR = Fault(500, "The server had an error while processing your request.")
OVERLOADED = Fault(529, "Overloaded")
RATE_LIMIT = Fault(429, "Rate limit reached for {model}.", "rate_limit_exceeded")
QUOTA = Fault(
    429,
    "You exceeded your current quota, please check your plan and billing details.",
    "insufficient_quota",
    on_anthropic=Fault(
        429, "enforced_spend_limit_reached: your organization has reached its spend limit."
    ),
)
LOW_CREDIT = Fault(400, "Your credit balance is too low to access the API.")
BAD_KEY = Fault(401, "Incorrect API key provided: {key}.", "invalid_api_key")
UNKNOWN_MODEL = Fault(
    404, "The model `{model}` does not exist or you do not have access to it.", "model_not_found"
)
CONTEXT_WINDOW = Fault(
    400,
    "This model's maximum context length is 8192 tokens. "
    "However, your messages resulted in 9000 tokens.",
    "context_length_exceeded",
    on_anthropic=Fault(400, "prompt is too long: 210000 tokens > 200000 maximum"),
)
FILTERED = Fault(
    400,
    "The response was filtered due to the prompt triggering the content management policy.",
    "content_filter",
    on_anthropic=Fault(400, "Output blocked by content filtering policy"),
)
GUIDELINES = Fault(403, "Content violates usage guidelines. Team: 7, API key ID: 12")
REFUSED_TEMPERATURE = Fault(
    400, "Unsupported value: 'temperature' does not support 0 here.", "unsupported_value"
)
OUT_OF_TOKENS = Fault(
    400,
    "Could not finish the message because max_tokens or model output limit was reached. "
    "Please try again with higher max_tokens.",
)

ERROR_BODY = Fault(message="The upstream server failed.", delivery="error_body")
NO_CHOICES = Fault(delivery="no_choices")
HANG = Fault(delivery="hang")
TRICKLE = Fault(delivery="trickle")
CUT_OFF = Fault(delivery="cut_off", billed=True)
DROPPED = Fault(delivery="drop", billed=True)

# Those that a second try can get past. A hang is left out, as it lasts for a whole time-out.
TRANSIENT = (SERVER_ERROR, OVERLOADED, RATE_LIMIT, ERROR_BODY, NO_CHOICES, CUT_OFF, DROPPED)
