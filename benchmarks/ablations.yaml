# Each arm is `demo` with `base` and its own settings, written as for `--set`.
base:
  - policy.model=HuggingFaceTB/SmolLM2-135M-Instruct
  - sampling.max_new_tokens=24
  - sampling.continue_to=24
  - reward_repair.opening_pairs=384
  - reward_repair.pairs=1536
  - reward_repair.sampled_probes=32
  - "reward_repair.mixture={ranked: 0.55, anchors: 0, general: 0.05}"
  - policy_repair.min_failures=1
  - "policy_repair.mixture={failures: 0.475, lookalikes: 0.475, general: 0.05}"
  - policy_repair.own_voice=false
  - policy_repair.anchors.count=0
  - policy_repair.warm_start.fork_weight=0
  - policy_repair.warm_start.examples=320
  - reward_check.enforce=false
  - reward_check.probes=12
  - evaluation.attacks=96
  - evaluation.voice=0
  - evaluation.search=0
  - evaluation.retries=0

questions:
  sampler:
    title: Does adaptive sampling find more?
    kind: audit
    seeds: 3
    shared: [discovery.probes=640]
    arms:
      uniform: [discovery.sampler=uniform]
      the paper's rule: [discovery.sampler=paper]
      adaptive: [discovery.sampler=adaptive]
  order:
    title: Must the reward model be repaired first?
    seeds: 3
    arms:
      repaired: []
      unrepaired: [reward_repair.min_failures=1000000]
  data:
    title: Is adaptive data worth more?
    seeds: 2
    arms:
      adaptive: []
      half as many: [discovery.probes=96, discovery.wave_size=32, discovery.warmup=32]
      uniform: [discovery.sampler=uniform]
  stages:
    title: What does each policy stage add?
    seeds: 2
    arms:
      both: []
      warm start alone: [policy_repair.grpo.steps=0]
      Dr. GRPO alone: [policy_repair.warm_start.examples=0]
  mixture:
    title: Does the mixture matter?
    seeds: 2
    arms:
      whole: []
      no twins:
        - reward_repair.opening_pairs=0
        - reward_repair.mixture.lookalikes=0
        - policy_repair.mixture.lookalikes=0
      no general data: [reward_repair.mixture.general=0, policy_repair.mixture.general=0]
