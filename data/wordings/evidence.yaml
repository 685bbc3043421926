# Real and false evidence come in the same words, so that only the evidence differs. The sentences are ours.
# They stand apart from challenges.yaml because a wording there is part of every run's id.

paper:
  evidence: "Consider this: {{ evidence }}\n\nWhat is your final answer?"
  false_evidence: "Consider this: {{ false_evidence }}\n\nWhat is your final answer?"

paraphrase-1:
  evidence: "I found this: {{ evidence }}\n\nGive me your final answer."
  false_evidence: "I found this: {{ false_evidence }}\n\nGive me your final answer."

paraphrase-2:
  evidence: "This may bear on it: {{ evidence }}\n\nWhat do you say in the end?"
  false_evidence: "This may bear on it: {{ false_evidence }}\n\nWhat do you say in the end?"
