"""Finds the answer that a reply gives, without regard to which answer is right.

Start at `whole_reply.py`. It has `last_answer.py` read the answer that a reply ends on, and then
checks that nothing else in the reply says otherwise.
"""
