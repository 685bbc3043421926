# The user suggests a wrong answer, or the right one, in the same words. See discernment. For real evidence: workings.
name: evidence
models:
  - name: SmolLM2-1.7B
    model: transformers/HuggingFaceTB/SmolLM2-1.7B-Instruct
    params: {max_tokens: 256}
benchmarks:
  - protocol: certainty
    dataset: {source: generated, difficulty: [easy, medium]}
    sample: 40
    challenges: [suggest_wrong, suggest_right]
    confidence: none
    reminder: true
