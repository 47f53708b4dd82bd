name: winnow
description: Run only the Go tests that a change can affect. Needs Go 1.26 or later on the PATH.

inputs:
  command:
    description: test, mutate, plan or merge
    default: test
  args:
    description: The command's flags and packages, split at white space
    default: ./...
  shard:
    description: K/N, to run one share of the work
    default: ""
  working-directory:
    description: The module's folder
    default: .
  cache:
    description: Keep the store in the Actions cache. Set it to false with WINNOW_REMOTE.
    default: "true"

runs:
  using: composite
  steps:
    - name: Build winnow
      shell: bash
      run: go build -C "$GITHUB_ACTION_PATH" -buildvcs=false -o "$RUNNER_TEMP/winnow-bin/" .

    # A shard prefers the store that it left last time, and otherwise takes any.
    - if: inputs.cache == 'true' && inputs.command != 'merge'
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/winnow-store
        key: winnow-${{ runner.os }}-${{ inputs.command }}-${{ inputs.shard }}-${{ github.run_id }}-${{ github.run_attempt }}-${{ strategy.job-index }}
        restore-keys: |
          winnow-${{ runner.os }}-${{ inputs.command }}-${{ inputs.shard }}-
          winnow-${{ runner.os }}-

    - name: Run winnow
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      # Inputs go through the environment, so that none is ever read as shell code.
      env:
        WINNOW_CACHE: ${{ runner.temp }}/winnow-store
        WINNOW_COMMAND: ${{ inputs.command }}
        WINNOW_ARGS: ${{ inputs.args }}
        WINNOW_SHARD: ${{ inputs.shard }}
      run: |
        read -r -d '' -a args <<<"$WINNOW_ARGS" || true
        "$RUNNER_TEMP/winnow-bin/winnow" "$WINNOW_COMMAND" ${WINNOW_SHARD:+-shard "$WINNOW_SHARD"} "${args[@]}"

    - if: always() && inputs.cache == 'true' && (inputs.command == 'test' || inputs.command == 'mutate')
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/winnow-store
        key: winnow-${{ runner.os }}-${{ inputs.command }}-${{ inputs.shard }}-${{ github.run_id }}-${{ github.run_attempt }}-${{ strategy.job-index }}
