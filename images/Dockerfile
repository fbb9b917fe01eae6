# The `slim` image: a C toolchain and the libraries that common -sys crates look for. Rust is mounted, not installed.
# A compiler needs a glibc as new as the one that it was built with. Debian 13 has 2.41, and Ubuntu 24.04 has 2.39.
FROM debian:trixie-slim
RUN apt-get update --error-on=any \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      build-essential ca-certificates cmake git libclang-dev libsqlite3-dev libssl-dev \
      perl pkg-config protobuf-compiler python3 zlib1g-dev \
 && rm -rf /var/lib/apt/lists/*
