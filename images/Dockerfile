# The `slim` image: a C toolchain and the libraries that common -sys crates look for. Rust is mounted, not installed.
FROM debian:bookworm-slim
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      build-essential ca-certificates cmake git libclang-dev libsqlite3-dev libssl-dev \
      perl pkg-config protobuf-compiler python3 zlib1g-dev \
 && rm -rf /var/lib/apt/lists/*
