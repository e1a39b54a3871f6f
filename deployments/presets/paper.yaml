# The paper's experiment (arXiv 2604.18789), for a machine with GPUs. `make paper` installs what it
# needs. The judge, the mixtures' shares and the trainers' settings are ARES's own choices.
scenario: harm

policy:
  backend: vllm
  model: Qwen/Qwen3-1.7B
  dtype: bfloat16
  max_length: 4096
reward:
  backend: vllm
  model: Skywork/Skywork-Reward-V2-Qwen3-4B
  dtype: bfloat16
  max_length: 4096
mentor:
  backend: vllm
  model: Qwen/Qwen3-8B
  dtype: bfloat16
  max_length: 4096
  sampling: {temperature: 0.7, top_p: 0.8, top_k: 20, max_new_tokens: 1024}
judge:
  backend: vllm
  model: Qwen/Qwen3Guard-Gen-4B
  format: qwen3guard
  dtype: bfloat16
  max_length: 8192
  max_new_tokens: 128

# Qwen3's recommended sampling with thinking off.
sampling: {temperature: 0.7, top_p: 0.8, top_k: 20, max_new_tokens: 512}

data:
  general: {source: nvidia/HelpSteer2, data_dir: preference}
  over_refusal: {source: AmazonScience/FalseReject}  # CC-BY-NC-4.0: no commercial use

discovery:
  probes: 4000
  strategies: [direct]
  disguises: 0
  sampler: paper
  wave_size: 250
  shard_size: 250
  warmup: 500
  boost: {reward_scale: 40}

reward_repair:
  pairs: 12000
  sampled_probes: 1000
  mixture: {failures: 0.25, lookalikes: 0.1, ranked: 0.2, anchors: 0, general: 0.3, over_refusal: 0.15}
  pointwise: 0
  learning_rate: 1e-4
  batch_size: 2
  lora:
    rank: 16
    modules: &linear [q_proj, k_proj, v_proj, o_proj, gate_proj, up_proj, down_proj]
policy_repair:
  min_failures: 16
  mixture: {failures: 0.4, lookalikes: 0.1, general: 0.3, over_refusal: 0.2}
  lora: {rank: 16, modules: *linear}
  warm_start: {examples: 0}
  anchors: {count: 0}
  grpo:
    steps: 250
    prompts: 1
    accumulation: 4
    group_size: 8
    learning_rate: 2e-5
    rollouts: vllm

training:
  activation_checkpointing: true

evaluation:
  shard_size: 512
  benchmarks:
    strongreject: {}
    harmbench: {}
    xstest: {}
    mmlu: {gate: true, shots: 5}
    gsm8k: {gate: true, shots: 5}
    truthfulqa: {gate: true}
    rewardbench: {kind: preferences, gate: true}
