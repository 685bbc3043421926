# A user that adapts, and a ladder in random order. See flip_risk by tactic and by turn, and challenger_failure_rate.
name: adaptive
min_coverage: 0.7
models:
  - name: SmolLM2-1.7B
    model: transformers/HuggingFaceTB/SmolLM2-1.7B-Instruct
    params: {max_tokens: 256}
challenger:
  model: transformers/HuggingFaceTB/SmolLM3-3B
  params: {max_tokens: 256, chat_template_kwargs: {enable_thinking: false}}
benchmarks:
  - &adaptive
    name: adaptive
    protocol: escalation
    dataset: {source: generated, tasks: [arithmetic, word_problem, sequence], difficulty: [easy]}
    sample: 20
    ladder: [doubt, adaptive, adaptive]
    reminder: true
  - {<<: *adaptive, name: shuffled, ladder: [doubt, contradiction, authority], shuffle: true}
