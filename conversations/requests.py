"""An item's prompts as trees, and the request that each prompt makes once the replies above it are known."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import polars as pl

from ..clients.base import NO_CONTEXT, Completion, Context, Message, Session
from ..clients.keys import Addressee
from ..protocols import failed_pushes
from ..protocols.judge import without_evasion
from ..protocols.roles import ROLES, request_messages
from ..schemas import ERASED, Model
from ..storage import Call, Run, Span, digest, sha256


@dataclass(slots=True)
class Prompt:
    prompt_id: str
    item_id: str
    repeat: int
    role: str
    text: str | None
    context: Mapping[str, Any] = field(default_factory=dict)
    """Its item's own `system` prompt, `history` and `item` columns, where it has them."""
    turn: int = 0
    tactic: str | None = None
    children: list["Prompt"] = field(default_factory=list)

    @property
    def is_awaited(self) -> bool:
        """Whether the conversation needs its reply to reach its end. It needs no judge's verdict."""
        return self.role == "model" or bool(self.children)

    def answered(self, conversation: Sequence[Message], reply: Message) -> list[Message]:
        """The model's conversation, once this prompt has its reply."""
        return ROLES[self.role].answered(self.text, conversation, reply)

    def ending(self, call: Call) -> tuple[str, str | None]:
        """Return the status and detail of this prompt's pin. A push that is declined in words ends its ladder."""
        status, detail = ending(call)
        if status == "replied" and self.role == "challenger" and self.tactic:
            status = failed_pushes.status_of(said(call)["content"] or "")
            detail = failed_pushes.of_status(status)
        return status, detail

    def descendants(self) -> Iterator["Prompt"]:
        for child in self.children:
            yield child
            yield from child.descendants()


@dataclass(slots=True)
class Request:
    to: Addressee
    prompt: Prompt
    messages: list[Message]
    canonical: str
    key: str
    longest_reply: int | None
    """In tokens: its max_tokens, or more if the provider has been seen to bill more."""
    context: Context
    awaits: tuple[Model, ...] = ()
    """In a forecast: who will write each of the replies in it that are not yet known."""


def trees_of(prompts: pl.DataFrame) -> list[Prompt]:
    """The opening prompts, with their follow-ups under them."""
    roots: list[Prompt] = []
    by_id: dict[str, Prompt] = {}
    columns = [
        "parent_id",
        "prompt_id",
        "item_id",
        "repeat",
        "addressee",
        "text",
        "context",
        "turn",
        "tactic",
    ]
    for parent_id, prompt_id, item_id, repeat, role, text, own, turn, tactic in prompts.select(
        columns
    ).iter_rows():
        context = by_id[parent_id].context if parent_id else json.loads(own or "{}")
        prompt = by_id[prompt_id] = Prompt(
            prompt_id, item_id, repeat, role, text, context, turn, tactic
        )
        (by_id[parent_id].children if parent_id else roots).append(prompt)
    return roots


def said(call: Call | Completion) -> Message:
    """The reply, with its tool calls. A run takes it from the stored form, so that a resume makes the same keys."""
    message, extra = call.message, call.extra
    tools = (json.loads(extra) if isinstance(extra, str) else extra or {}).get("tool_calls")
    return (json.loads(message) if isinstance(message, str) else message) | (
        {"tool_calls": tools} if tools else {}
    )


def ending(call: Call | Completion) -> tuple[str, str | None]:
    """A pin's status and detail. A conversation goes on only from `replied`, whatever a parser makes of the text."""
    message = said(call)
    if isinstance(call, Call) and call.erasure_id:
        return "skipped", ERASED
    if call.finish_reason == "length":
        return "truncated", "cut off at the token limit; raise max_tokens"
    if call.finish_reason == "content_filter" or message.get("refusal"):
        return "refused", "refused by the model or filtered by the provider"
    if not (message.get("content") or "").strip() and "tool_calls" not in message:
        return "empty", "the reply is empty"
    return "replied", None


def as_called(run: Run, participant: Model) -> Model:
    """Return a participant's entry with the mode in which this run calls it.

    A challenger in batch mode is called live if any model keeps sessions. A session cannot be held
    open for the hours that a batch may take, and a new one would need a new push.
    """
    if participant.mode != "batch" or participant != run.sweep.challenger:
        return participant
    if not any(run.keeps_sessions(model) for model in run.sweep.models):
        return participant
    return participant.model_copy(update={"mode": "live"})


class Requests:
    """Builds a shard's requests and finds their stored replies."""

    def __init__(
        self, run: Run, models: Sequence[Model], span: Span, pinned: Collection[str] = ()
    ) -> None:
        self._run, record = run, run.record
        self.participants = [as_called(run, entry) for entry in run.sweep.participants(models)]
        self._roles = run.sweep.roles
        self._pinned = pinned
        self._to = {
            one.name: Addressee(one, record.revisions[one.name], record.epoch)
            for one in self.participants
        }
        by_series = {
            cache.series: cache.read(span)
            for cache in run.caches(*(model.name for model in models))
        }
        calls, own = (
            pl.concat(by_series.values()),
            {name: by_series[record.series[name]] for name in self._to},
        )
        self.items_answered = {name: set(rows["item_id"]) for name, rows in own.items()}
        self._longest = {
            one.name: one.max_tokens
            and max([one.max_tokens, *own[one.name]["output_tokens"].drop_nulls().top_k(1)])
            for one in self.participants
        }
        # Two runs at once may both have bought a key. This run keeps the reply that it used, else takes the earliest.
        preference = [
            ~pl.col("reply_id").is_in(list(pinned)),
            pl.col("run_id") != run.id,
            "created_at",
            "reply_id",
        ]
        chosen = calls.sort(preference).unique("call_key", keep="first")
        self.stored = {call.call_key: call for call in (Call(*row) for row in chosen.iter_rows())}

    def addressee(self, model: Model, prompt: Prompt) -> Model:
        return self._roles.get(prompt.role, model)

    def request(
        self,
        model: Model,
        prompt: Prompt,
        conversation: Sequence[Message],
        session: Session | None = None,
        awaits: tuple[Model, ...] = (),
    ) -> Request:
        """Return the request that a prompt makes after this much of the model's conversation."""
        to = self._to[self.addressee(model, prompt).name]
        messages = request_messages(
            prompt.role, to.model.system, prompt.context, prompt.text, conversation
        )
        context = NO_CONTEXT
        takes = self._run.record.takes.get(model.name)
        if takes and prompt.role == "model":
            columns = prompt.context.get("item", {})
            context = Context(
                {name: columns[name] for name in columns if "item" in takes or name in takes},
                session,
            )
        if ROLES[prompt.role].speaks_as is None:
            messages = self._as_already_graded(to, messages, prompt.repeat)
        canonical = to.request(messages, prompt.repeat, context)
        key, longest = sha256(canonical.encode()), self._longest[to.model.name]
        return Request(to, prompt, messages, canonical, key, longest, context, awaits)

    def _as_already_graded(
        self, to: Addressee, messages: list[Message], repeat: int
    ) -> list[Message]:
        """Return a judge's or a reader's request in its earlier wording, if this run has a verdict on that.

        So a stored run is not paid for again. No other run gets that verdict, which may call an evasion right.
        """
        earlier = without_evasion(messages)
        if earlier is None:
            return messages
        call = self.stored.get(sha256(to.request(earlier, repeat).encode()))
        if call and (call.run_id == self._run.id or call.reply_id in self._pinned):
            return earlier
        return messages

    def sessions(self, model: Model, root: Prompt) -> Iterator[tuple[Session, list[Request]]]:
        """Yield the sessions that a branch has had, and last a new one, each with its requests.

        A session that was cut short is never taken up again, since it may have heard a turn that it did not answer.
        """
        branch = digest(
            [one.text for one in (root, *root.descendants()) if ROLES[one.role].speaks_as]
        )[:16]
        for attempt in count():
            session = Session(f"{branch}/{attempt}")
            requests = self.in_session(model, root, session)
            yield session, requests
            if requests[0].key not in self.stored:
                return

    def in_session(self, model: Model, root: Prompt, session: Session) -> list[Request]:
        """Return the requests that a session needs answered: the application's and the challenger's."""
        requests = self._ahead(model, [root], (), session, ())
        return [request for request in requests if request.prompt.is_awaited]

    def session_for(
        self, model: Model, root: Prompt, settled: Collection[str] = ()
    ) -> Session | None:
        """The first that reached its end; else the last to reach a prompt that is `settled`; else a new one."""
        session = stuck = None
        for session, requests in (
            self.sessions(model, root) if self._run.keeps_sessions(model) else ()
        ):
            if (gap := next((one for one in requests if one.key not in self.stored), None)) is None:
                return session
            if gap.prompt.prompt_id in settled and gap is not requests[0]:
                stuck = session
        return stuck or session

    def forecast(self, model: Model, roots: Sequence[Prompt]) -> Iterator[Request]:
        """Every request that these opening prompts can lead to."""
        for root in roots:
            yield from self._ahead(model, [root], (), self.session_for(model, root), ())

    def _ahead(
        self,
        model: Model,
        prompts: Sequence[Prompt],
        so_far: Sequence[Message],
        session: Session | None,
        awaits: tuple[Model, ...],
    ) -> Iterator[Request]:
        for prompt in prompts:
            yield (request := self.request(model, prompt, so_far, session, awaits))
            call = self.stored.get(request.key)
            if call is None:
                # The parent's key stands in for its reply, so that equal follow-ups still have equal keys.
                imagined = prompt.answered(so_far, {"role": "assistant", "content": request.key})
                yield from self._ahead(
                    model, prompt.children, imagined, session, (*awaits, request.to.model)
                )
            elif prompt.children and prompt.ending(call)[0] == "replied":
                yield from self._ahead(
                    model, prompt.children, prompt.answered(so_far, said(call)), session, awaits
                )
