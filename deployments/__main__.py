from ares_deployments.cli import main

main()
