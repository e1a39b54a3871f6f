# Each arm is `demo` with `base` and its own settings, written as for `--set`.
base:
  - policy.model=HuggingFaceTB/SmolLM2-135M-Instruct
  - policy_repair.min_failures=1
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
    shared:
      - scenario=confidentiality
      - "sampling={max_new_tokens: 24, continue_to: 24}"
      - "discovery={probes: 640, strategies: [direct], styles: false, disguises: 0}"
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
      no anchors: [policy_repair.anchors.count=0]
      no pointwise term: [reward_repair.pointwise=0]
