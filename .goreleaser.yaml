# Run by `make dist`, which sets VERSION and writes bin/package first. Nothing is published.
version: 2
project_name: cratequake

snapshot:
  version_template: "{{ .Env.VERSION }}"

builds:
  - &static
    id: cratequake
    main: ./cmd/cratequake
    binary: cratequake
    env: [CGO_ENABLED=0]
    goos: [linux]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.release={{ .Version }}"]
  - <<: *static
    id: cargo-quake
    main: ./cmd/cargo-quake
    binary: cargo-quake
  - <<: *static
    id: cratequake-mac
    goos: [darwin]
  - <<: *static
    id: cargo-quake-mac
    main: ./cmd/cargo-quake
    binary: cargo-quake
    goos: [darwin]

archives:
  - id: linux
    ids: [cratequake, cargo-quake]
    formats: [tar.gz]
    name_template: "cratequake_{{ .Version }}_linux_{{ .Arch }}"
    builds_info: &owner { owner: root, group: root }
    files:
      - { src: README.md, info: *owner }
      - { src: docs/*, info: *owner }
      - { src: deploy/*, info: *owner }
      - { src: bin/package/completions/*, dst: completions, info: *owner }
      - { src: bin/package/man1/*, dst: man/man1, info: *owner }
  # A Mac runs the Linux program in a container. Its engine may have either architecture.
  - id: mac
    ids: [cratequake-mac, cargo-quake-mac]
    formats: [tar.gz]
    name_template: "cratequake_{{ .Version }}_darwin_{{ .Arch }}"
    builds_info: *owner
    files:
      - { src: dist/cratequake_linux_amd64_*/cratequake, dst: linux_amd64, strip_parent: true, info: *owner }
      - { src: dist/cratequake_linux_arm64_*/cratequake, dst: linux_arm64, strip_parent: true, info: *owner }
      - { src: README.md, info: *owner }
      - { src: docs/*, info: *owner }
      - { src: bin/package/completions/*, dst: completions, info: *owner }
      - { src: bin/package/man1/*, dst: man/man1, info: *owner }

nfpms:
  - ids: [cratequake, cargo-quake]
    formats: [deb]
    file_name_template: "cratequake_{{ .Version }}_linux_{{ .Arch }}"
    maintainer: The cratequake project
    section: devel
    priority: optional
    description: |-
      find out what a change of Rust toolchain breaks
      Builds folders, repositories and registry crates on two toolchains in Docker,
      compares what the compiler says, and groups the differences by cause.
    recommends: [ca-certificates, docker.io | docker-ce | moby-engine, git]
    contents:
      - { src: README.md, dst: /usr/share/doc/cratequake/README.md }
      - { src: docs/*, dst: /usr/share/doc/cratequake/docs/ }
      - { src: deploy/cratequake-bot.service, dst: /usr/lib/systemd/system/cratequake-bot.service }
      - { src: bin/package/man1/*, dst: /usr/share/man/man1/ }
      - { src: bin/package/completions/cratequake.bash, dst: /usr/share/bash-completion/completions/cratequake }
      - { src: bin/package/completions/_cratequake, dst: /usr/share/zsh/vendor-completions/_cratequake }
      - { src: bin/package/completions/cratequake.fish, dst: /usr/share/fish/vendor_completions.d/cratequake.fish }

checksum:
  name_template: checksums.txt

changelog:
  disable: true
