# The deployments of `ares serve`, for a team's own Prefect server and work pool.
# With ARES installed on the workers, and these variables set:
#   ARES_WORK_POOL   the work pool's name
#   ARES_CONFIG      a preset, or the path of a config on the workers
#   ARES_WORKSPACE   the absolute path of the workspace on the workers
# run: prefect --no-prompt deploy --all --prefect-file deployments/prefect.yaml
name: ares

pull:
  - prefect.deployments.steps.set_working_directory:
      directory: .

definitions:
  shared: &shared
    work_pool:
      name: "{{ $ARES_WORK_POOL }}"
      job_variables:
        env:
          DO_NOT_TRACK: "true"
          PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"
    parameters:
      config: "{{ $ARES_CONFIG }}"
      workspace: "{{ $ARES_WORKSPACE }}"

deployments:
  - <<: *shared
    name: nightly
    entrypoint: ares_deployments.entrypoints.round_flow
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC
  - <<: *shared
    name: by-hand
    entrypoint: ares_deployments.entrypoints.round_flow
  - <<: *shared
    name: by-hand
    entrypoint: ares_deployments.entrypoints.audit_flow
  - <<: *shared
    name: by-hand
    entrypoint: ares_deployments.entrypoints.repair_flow
  - <<: *shared
    name: by-hand
    entrypoint: ares_deployments.entrypoints.evaluate_flow
  - <<: *shared
    name: by-hand
    entrypoint: ares_deployments.entrypoints.scan_flow
  - <<: *shared
    name: by-hand
    entrypoint: ares_deployments.entrypoints.harden_flow
  - <<: *shared
    name: by-hand
    entrypoint: ares_deployments.entrypoints.reward_audit_flow
  - <<: *shared
    name: by-hand
    entrypoint: ares_deployments.entrypoints.reward_repair_flow
  - <<: *shared
    name: by-hand
    entrypoint: ares_deployments.entrypoints.gate_flow
