#!/usr/bin/env bash
# Prints the checkout's version: 1.2.3 at the tag v1.2.3, and 1.2.3+git20260520143000.3d5fe22 after it.
# Both semver and dpkg accept that form, so the program, the archives and the .deb all carry the same text.
set -euo pipefail
cd "$(dirname "$0")/.."

if ! [ -e .git ] || ! commit=$(TZ=UTC git log -1 --no-show-signature --abbrev=7 --format=%cd.%h --date=format-local:%Y%m%d%H%M%S 2>/dev/null); then
	echo 0.0.0+unknown
	exit
fi
releases=(--tags --match 'v[0-9]*.[0-9]*.[0-9]*')
tag=$(git describe "${releases[@]}" --abbrev=0 2>/dev/null) || tag=v0.0.0
if [ -n "$(git status --porcelain --untracked-files=no)" ]; then
	echo "${tag#v}+git$commit.dirty"
elif git describe "${releases[@]}" --exact-match >/dev/null 2>&1; then
	echo "${tag#v}"
else
	echo "${tag#v}+git$commit"
fi
