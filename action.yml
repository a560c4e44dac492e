name: eks-vigil
description: Plans an EKS upgrade, judges a Terraform change, or waits until an upgrade is complete

inputs:
  cluster:
    description: A name, glob or ARN. By default those that `change` names, or else every cluster
  target-version:
    description: Fail unless the next hop to this minor is ready
  change:
    description: Fail unless the plan in this output of `terraform show -json` may be applied
  expect-version:
    description: Fail unless the upgrade to this minor is complete
  wait:
    description: How long `expect-version` may take, such as 45m
  config:
    description: The path of vigil.toml
  version:
    description: The release to install. By default the Action's own

outputs:
  exit-code:
    description: 0 for yes, 1 for no, 3 if that cannot be told, and 2 for bad input
    value: ${{ steps.scan.outputs.exit-code }}

runs:
  using: composite
  steps:
    - id: scan
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action"'
      env:
        RELEASES: ${{ github.server_url }}/${{ github.action_repository || github.repository }}/releases
        VERSION: ${{ inputs.version }}
        CLUSTER: ${{ inputs.cluster }}
        TARGET_VERSION: ${{ inputs.target-version }}
        CHANGE: ${{ inputs.change }}
        EXPECT_VERSION: ${{ inputs.expect-version }}
        WAIT: ${{ inputs.wait }}
        CONFIG: ${{ inputs.config }}
