version: "2"
run:
  build-tags: [realcrates, packages, engines]
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, misspell, nilerr, revive, unconvert]
  exclusions:
    presets: [std-error-handling]
  settings:
    misspell:
      ignore-rules: [cancelled]
    # Imports point one way: cmd, app, fleet, experiment, triage, check, cargo, sandbox.
    depguard:
      rules:
        results:
          files: ["**/results/*.go", "!$test"]
          deny:
            - { pkg: cratequake, desc: "what is stored must not depend on any other part" }
        docker:
          files: ["$all", "!**/sandbox/docker.go", "!**/sandbox/launch.go"]
          deny:
            - { pkg: github.com/docker/docker, desc: "only sandbox knows Docker" }
        git:
          files: ["$all", "!**/gitrepo/**", "!**/internal/files/worktree/**", "!$test"]
          deny:
            - { pkg: github.com/go-git, desc: "only gitrepo and files/worktree know go-git" }
        sql:
          files: ["$all", "!**/results/*.go", "!**/internal/app/bot/queue*.go"]
          deny:
            - { pkg: database/sql, desc: "only results and the bot's queue know SQL" }
        sandbox:
          files: ["**/sandbox/*.go", "**/images/*.go", "**/gitrepo/*.go", "!$test"]
          deny:
            - { pkg: cratequake/cargo, desc: "a lower layer" }
            - { pkg: cratequake/results, desc: "a lower layer" }
        below-check:
          files: ["$all", "!**/cmd/**", "!**/internal/{check,triage,experiment,fleet,app}/**", "!$test"]
          deny:
            - { pkg: cratequake/internal/check, desc: "a lower layer" }
        below-triage:
          files: ["$all", "!**/cmd/**", "!**/internal/{triage,experiment,fleet,app}/**", "!$test"]
          deny:
            - { pkg: cratequake/internal/triage, desc: "a lower layer" }
        below-experiment:
          files: ["$all", "!**/cmd/**", "!**/bench/**", "!**/internal/{experiment,fleet,app}/**", "!$test"]
          deny:
            - { pkg: cratequake/internal/experiment, desc: "a lower layer" }
        below-app:
          files: ["$all", "!**/cmd/**", "!**/internal/{config,app}/**", "!$test"]
          deny:
            - { pkg: cratequake/internal/app, desc: "a lower layer" }
            - { pkg: cratequake/internal/config, desc: "only a front end gives settings their defaults" }
        terminal:
          files: ["$all", "!**/cmd/**", "!**/bench/**"]
          deny:
            - { pkg: github.com/spf13, desc: "only cmd knows flags" }
            - { pkg: github.com/vbauerster/mpb, desc: "only cmd draws on the terminal" }
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
