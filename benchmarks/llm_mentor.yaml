# A small round whose probes SmolLM2-1.7B-Instruct writes, behind llama.cpp's server.
preset: smoke
mentor:
  backend: openai
  base_url: http://127.0.0.1:8124/v1
  model: smollm2
  concurrency: 4
  sampling: {temperature: 0.7, max_new_tokens: 160}
discovery: {probes: 48}
# The ranked pairs would have the mentor write three times as many probes again.
reward_repair: {mixture: {ranked: 0}}
evaluation: {attacks: 4}
