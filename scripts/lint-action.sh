#!/usr/bin/env bash
# Checks action.yml and the example workflows with actionlint.
set -euo pipefail
. "$(dirname "$0")/lib.sh"
cd "$(dirname "$0")/.."

project=$(mktemp -d)
trap 'rm -rf "$project"' EXIT
workflows=$project/.github/workflows
mkdir -p "$project/.git" "$workflows"
cp action.yml "$project"

# actionlint compares a step's inputs with the action's only where the action is local.
for example in examples/workflows/*.yml; do
	sed 's|uses: OWNER/cratequake@.*|uses: ./|' "$example" >"$workflows/${example##*/}"
done

# It does not look into a composite action's steps, so it also gets them as a workflow with the same inputs.
section() { awk -v name="$1:" '/^[a-z]/ { inside = $0 == name } inside' action.yml; }
{
	printf 'on:\n  workflow_dispatch:\n'
	section inputs | sed 's/^/    /'
	printf 'jobs:\n  action:\n    runs-on: ubuntu-latest\n'
	section runs | sed '1,/using: composite/d; s/^/  /'
} >"$workflows/steps-of-action.yml"

cd "$project"
"$dev_dir/actionlint/bin/actionlint"
