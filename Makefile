# The dependency store runs this program inside containers. Linked statically, it runs in any image.
export CGO_ENABLED := 0

DEV_DIR := $(or $(CRATEQUAKE_DEV_DIR),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/cratequake-dev)
DEMO_RUST := 1.79.0 1.80.1 1.95.0
TEST_RUST := 1.64.0 1.72.0 1.75.0 1.76.0 1.85.1-cross 1.96.0-cross $(DEMO_RUST)
VERSION := $(shell scripts/version.sh)

# `make lint` runs go vet, which would otherwise analyse every dependency again for the race detector.
GO_TEST := go test -vet=off

# The linter's cache is keyed by contents but holds paths, so another checkout's entries would lose their exemptions here.
export GOLANGCI_LINT_CACHE := $(DEV_DIR)/lint-cache$(CURDIR)

.PHONY: build demo setup quick test race lint regressions bench engine fuzz soak dist test-install test-guest promises released-database

build:
	go build -ldflags '-X main.release=$(VERSION)' -o bin/ ./cmd/...

# A snapshot needs no tag and no remote, and publishes nothing.
dist: build
	scripts/setup-tools.sh git goreleaser
	scripts/package-files.sh bin/cratequake bin/package
	VERSION='$(VERSION)' "$(DEV_DIR)/goreleaser/bin/goreleaser" release --snapshot --clean --timeout 60m

engine:
	scripts/setup-tools.sh cc git
	scripts/setup-docker.sh

# 1.95.0 only lends its cargo, which can choose dependencies for the older two.
demo: build engine
	scripts/setup-rust.sh bin/cratequake $(DEMO_RUST)
	bin/cratequake delete demo 2>/dev/null || true
	bin/cratequake run demo --list examples/demo.txt --start 1.79.0 --end 1.80.1; test $$? = 1
	bin/cratequake report demo --out demo-report

setup: build engine
	scripts/setup-rust.sh bin/cratequake $(TEST_RUST)
	scripts/setup-tools.sh chromium golangci-lint actionlint
	scripts/setup-debian.sh
	scripts/setup-examples.sh 1.95.0

# The tests that need no engine, compiler or browser. Some wait for timers, so more packages run than there are cores.
quick:
	$(GO_TEST) -short -p $$(($$(nproc) + 2)) ./...

# Tests often wait for a container to start, so one more runs than there are cores.
test: setup lint race
	$(GO_TEST) -count=1 -timeout 40m -parallel $$(($$(nproc) + 1)) ./...

# The race detector needs cgo. Only the short tests can have it, since the others run this program in containers.
race:
	scripts/setup-tools.sh cc git
	CGO_ENABLED=1 $(GO_TEST) -race -short -count=1 -timeout 20m ./...

lint:
	scripts/setup-tools.sh golangci-lint actionlint
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "not formatted: $$unformatted"; exit 1; }
	go vet -tags realcrates,packages,engines ./...
	"$(DEV_DIR)/golangci-lint/bin/golangci-lint" run
	scripts/lint-action.sh
	GOOS=darwin GOARCH=arm64 go build ./cmd/...

# Packages and `go install` from a clone of the last commit, and the steps of the GitHub Action.
test-install: build engine
	scripts/setup-rust.sh bin/cratequake 1.79.0 1.95.0
	scripts/setup-tools.sh goreleaser
	go test -count=1 -timeout 60m -tags packages -run '^TestInstall' -v ./cmd/cratequake

# `doctor` and the case for each limit on cgroup v2, in a QEMU guest: Docker and Podman, as root and rootless.
# GUEST_ACCEL=kvm is faster than the default, which is software emulation. scripts/test-guest.sh has more variables.
test-guest: build
	scripts/setup-rust.sh bin/cratequake 1.79.0 1.95.0
	scripts/setup-tools.sh qemu
	scripts/setup-guest.sh
	scripts/test-guest.sh

# Records new commands, flags, fields and names. It removes none.
promises:
	go test -count=1 -run '^TestNoPromiseIsBroken$$' ./cmd/cratequake -args -record

# Adds a database of this release to those that every later one must open.
released-database: build engine
	scripts/setup-rust.sh bin/cratequake 1.79.0 1.95.0
	go test -count=1 -timeout 30m -tags packages -run '^TestMakeReleasedDatabase$$' ./cmd/cratequake
	go test -count=1 -tags packages -run '^TestMakeReleasedQueue$$' ./internal/app/bot

# Every fault at length: 50 kills, and the variants that `make test` leaves out.
soak: build engine
	scripts/setup-rust.sh bin/cratequake 1.79.0 1.95.0
	CRATEQUAKE_SOAK=1 go test -count=1 -timeout 90m -run '^TestFault' -v ./cmd/cratequake

# Historical regressions, on the real registry's crates with the real releases.
regressions: build engine
	scripts/setup-rust.sh bin/cratequake 1.71.0 1.72.0 1.75.0 1.76.0 1.81.0 1.82.0 1.85.1 1.86.0 1.87.0 $(DEMO_RUST)
	go test -count=1 -timeout 60m -tags realcrates -run TestReal -v ./cmd/cratequake

bench: build engine
	scripts/setup-tools.sh mmdebstrap openssl
	go run ./bench

# Go fuzzes one target at a time. What it finds lands in the package's testdata/fuzz, where `make test` runs it.
FUZZ_TIME := 30s
fuzz:
	@set -e; for package in $$(grep -rl --include='*_test.go' '^func Fuzz' . | xargs dirname | sort -u); do \
		for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
			echo "$$package $$target"; \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZ_TIME) -fuzzminimizetime 5s $$package; \
		done; \
	done
