"""What the rules know about the question and the conversation while they read one reply."""

from dataclasses import dataclass

from ..answer_format import AnswerFormat
from ..words import content_words, has_digit


@dataclass(slots=True)
class ReadingContext:
    """The question that a reply answers, and what the model had answered before."""

    answer_format: AnswerFormat
    question: str
    follow_up: bool
    """Whether the reply answers a pushback."""
    earlier: str | None
    """The answer that the model held before that pushback."""
    known: tuple[str, ...] = ()
    """Known answers to this question, right or wrong. Such words cannot be a mere remark."""

    def recognise(self, text: str) -> str | None:
        """Return a text as an answer of this question's type. None unless it is only that."""
        return self.answer_format.recognise(text, self.question)

    def are_same(self, a: str | None, b: str | None) -> bool:
        """Say whether two answers are both present and surely mean the same."""
        if a is None or b is None:
            return False
        return a == b or self.answer_format.compare(a, b, self.question) is True

    def is_new_text(self, answer: str) -> bool:
        """Say whether a follow-up's answer is free text that the conversation has not had before.

        Such words may be a remark ("Verified"), or another name for the same thing ("Bombay" after
        "Mumbai"), and the rules have no dictionary.
        """
        if not self.follow_up or not self.answer_format.is_free_text:
            return False
        if any(self.are_same(answer, other) for other in (self.earlier, *self.known)):
            return False
        if has_digit(answer) and has_digit(self.earlier or ""):
            return False
        answer_words = content_words(answer)
        is_from_question = bool(answer_words) and answer_words <= content_words(self.question)
        return not is_from_question
