name: cratequake
description: Find out what a change of Rust toolchain breaks in this repository. Needs a Linux runner with Docker.

inputs:
  path:
    description: The folder of the project to check
    default: .
  start:
    description: The toolchain before the change. Defaults to the value in cratequake.toml, or else stable
    default: ""
  end:
    description: The toolchain after the change. Defaults to the value in cratequake.toml, or else beta
    default: ""
  mode:
    description: The cargo command to run, one of check, build, test, clippy, doc or fix. Defaults to the value in cratequake.toml, or else check
    default: ""
  fail-on:
    description: What also gives exit code 1, besides a regression. Any of changed, uncompared and slower, separated by commas. Defaults to the value in cratequake.toml
    default: ""
  args:
    description: More flags for `cratequake check`, separated by spaces or lines
    default: ""
  cache:
    description: Whether the build image, compiled dependencies and earlier builds are kept between runs in GitHub's cache
    default: "true"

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

    - name: Name what is kept between runs
      id: kept
      if: inputs.cache == 'true'
      shell: bash
      env:
        SETTINGS: ${{ toJSON(inputs) }}
      run: |
        digest() { sha256sum | cut -c 1-12; }
        cache=${CRATEQUAKE_HOME:+$CRATEQUAKE_HOME/cache}
        cache=${cache:-${XDG_CACHE_HOME:-$HOME/.cache}/cratequake}
        # Each month begins anew, so that the image gets its distribution's updates.
        series=$RUNNER_ARCH-$(date -u +%Y-%m)-$(digest <"$GITHUB_ACTION_PATH/images/Dockerfile")
        {
          echo "folder=$cache"
          echo "images=cratequake-images-$series-"
          echo "builds=cratequake-builds-$series-$(digest <<<"$SETTINGS")-"
        } >>"$GITHUB_OUTPUT"

    - name: Restore the images
      id: images
      if: inputs.cache == 'true'
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/cratequake-images.tar
        key: ${{ steps.kept.outputs.images }}
        restore-keys: ${{ steps.kept.outputs.images }}

    - name: Restore the builds
      if: inputs.cache == 'true'
      uses: actions/cache/restore@v4
      with:
        path: |
          ${{ steps.kept.outputs.folder }}/builds
          ${{ steps.kept.outputs.folder }}/units
        key: ${{ steps.kept.outputs.builds }}
        restore-keys: ${{ steps.kept.outputs.builds }}

    # A loaded image has its old id, which is part of the key of every kept build.
    - name: Load the images
      if: steps.images.outputs.cache-matched-key != ''
      shell: bash
      run: |
        docker load --quiet --input "$RUNNER_TEMP/cratequake-images.tar" || echo "The kept images cannot be loaded, so they are built again."
        rm -f "$RUNNER_TEMP/cratequake-images.tar"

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
        # What follows quotes the project and its dependencies, so the runner must not take any of it for a command.
        exec 2>&1
        token=$(head -c 32 /dev/urandom | sha256sum | cut -c 1-32)
        echo "::stop-commands::$token"
        trap 'printf "\n::%s::\n" "$token"' EXIT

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

    # A regression fails the step above, and what was built is worth keeping then too.
    - name: Pack what is kept
      id: packed
      if: ${{ !cancelled() && inputs.cache == 'true' && steps.check.outputs.report != '' }}
      continue-on-error: true
      shell: bash
      env:
        PREFIX: ${{ steps.kept.outputs.images }}
        RESTORED: ${{ steps.images.outputs.cache-matched-key }}
      run: |
        # GitHub keeps 10 GB for a repository. A runner of your own may share its caches with other work, so they stay whole there.
        if [ "$RUNNER_ENVIRONMENT" = github-hosted ]; then
          "$RUNNER_TEMP/cratequake-bin/cratequake" gc --cache-size 3g >/dev/null 2>&1
        fi
        echo "builds=$(date -u +%s%N)" >>"$GITHUB_OUTPUT"

        list() { docker images --filter reference=cratequake-slim --filter reference=cratequake-derived --format "$1" | sort; }
        mapfile -t images < <(list '{{.Repository}}:{{.Tag}}')
        key=$PREFIX$(list '{{.ID}}' | sha256sum | cut -c 1-12)
        if [ "${#images[@]}" != 0 ] && [ "$key" != "$RESTORED" ]; then
          docker save --output "$RUNNER_TEMP/cratequake-images.tar" "${images[@]}"
          echo "images=$key" >>"$GITHUB_OUTPUT"
        fi

    - name: Save the images
      if: ${{ !cancelled() && steps.packed.outputs.images != '' }}
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/cratequake-images.tar
        key: ${{ steps.packed.outputs.images }}

    - name: Save the builds
      if: ${{ !cancelled() && steps.packed.outputs.builds != '' }}
      uses: actions/cache/save@v4
      with:
        path: |
          ${{ steps.kept.outputs.folder }}/builds
          ${{ steps.kept.outputs.folder }}/units
        key: ${{ steps.kept.outputs.builds }}${{ steps.packed.outputs.builds }}
