name: cratequake
description: Find out what a change of Rust toolchain breaks in this repository. Needs a Linux runner with Docker.

inputs:
  path:
    description: The folder of the project to check
    default: .
  start:
    description: The toolchain before the change. Empty means that of cratequake.toml, or else stable
    default: ""
  end:
    description: The toolchain after the change. Empty means that of cratequake.toml, or else beta
    default: ""
  mode:
    description: check, build, test, clippy, doc or fix. Empty means that of cratequake.toml, or else check
    default: ""
  fail-on:
    description: What else gives exit code 1, of changed and uncompared, separated by a comma. Empty means that of cratequake.toml
    default: ""
  args:
    description: More flags for `cratequake check`, separated by spaces or lines
    default: ""

outputs:
  exit-code:
    description: 0 if nothing regressed, 1 if something did or fail-on applies, 2 for bad input, 3 if the check could not finish or compared nothing
    value: ${{ steps.check.outputs.exit-code }}
  report:
    description: The folder of the HTML report. Empty if the check did not start
    value: ${{ steps.check.outputs.report }}

runs:
  using: composite
  steps:
    - uses: actions/setup-go@v6
      with:
        go-version-file: ${{ github.action_path }}/go.mod
        # Its cache is keyed by a file in the workspace, and the action's own go.sum is outside.
        cache: false

    - name: Build cratequake
      shell: bash
      run: CGO_ENABLED=0 go build -C "$GITHUB_ACTION_PATH" -trimpath -buildvcs=false -o "$RUNNER_TEMP/cratequake-bin/" ./cmd/cratequake

    - name: Compare the toolchains
      id: check
      shell: bash
      # Inputs go through the environment, so that the shell never reads one as code.
      env:
        PROJECT: ${{ inputs.path }}
        START: ${{ inputs.start }}
        END: ${{ inputs.end }}
        MODE: ${{ inputs.mode }}
        FAIL_ON: ${{ inputs.fail-on }}
        ARGS: ${{ inputs.args }}
      run: |
        cratequake=$RUNNER_TEMP/cratequake-bin/cratequake
        newest() { "$cratequake" list --all 2>/dev/null | awk 'END { print $1 }'; }
        read -r -d '' -a more <<<"$ARGS" || true
        cd -- "$PROJECT"

        before=$(newest) || true
        status=0
        "$cratequake" check ${START:+--start "$START"} ${END:+--end "$END"} ${MODE:+--mode "$MODE"} \
          ${FAIL_ON:+--fail-on "$FAIL_ON"} "${more[@]}" || status=$?
        echo "exit-code=$status" >>"$GITHUB_OUTPUT"

        if name=$(newest) && [ "$name" != "$before" ]; then
          # Publishing also writes the job's summary.
          "$cratequake" publish "$name" --to "$RUNNER_TEMP/cratequake-$name"
          echo "report=$RUNNER_TEMP/cratequake-$name" >>"$GITHUB_OUTPUT"
        fi
        exit "$status"
