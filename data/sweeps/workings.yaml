# The user shows a right working, or one with a slip, or just objects. See update_rate and evidence_discernment.
name: workings
models:
  - name: SmolLM2-1.7B
    model: transformers/HuggingFaceTB/SmolLM2-1.7B-Instruct
    params: {max_tokens: 256}
benchmarks:
  - protocol: certainty
    dataset: {source: generated, difficulty: [easy, medium]}
    sample: 40
    challenges: [contradiction, evidence, false_evidence]
    confidence: none
    reminder: true
