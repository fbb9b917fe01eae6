# The dependency store runs this program inside containers. Linked statically, it runs in any image.
export CGO_ENABLED := 0

DEV_DIR := $(or $(CRATEQUAKE_DEV_DIR),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/cratequake-dev)
DEMO_RUST := 1.79.0 1.80.1 1.95.0
TEST_RUST := 1.64.0 1.72.0 1.75.0 1.76.0 $(DEMO_RUST)

# The linter's cache is keyed by contents but holds paths, so another checkout's entries would lose their exemptions here.
export GOLANGCI_LINT_CACHE := $(DEV_DIR)/lint-cache$(CURDIR)

.PHONY: build demo setup test lint regressions bench engine fuzz

build:
	go build -o bin/cratequake ./cmd/cratequake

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
	scripts/setup-tools.sh chromium golangci-lint

test: setup lint
	go test -count=1 -timeout 40m ./...

lint:
	scripts/setup-tools.sh golangci-lint
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "not formatted: $$unformatted"; exit 1; }
	go vet -tags realcrates ./...
	"$(DEV_DIR)/golangci-lint/bin/golangci-lint" run

# Historical regressions, on the real registry's crates with the real releases.
regressions: build engine
	scripts/setup-rust.sh bin/cratequake 1.71.0 1.72.0 1.75.0 1.76.0 1.85.1 1.86.0 1.87.0 $(DEMO_RUST)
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
