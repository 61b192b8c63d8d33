# From the root of the checkout: docker build -f deploy/Dockerfile -t weir:local .
ARG BASE_IMAGE=debian:13-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /src
COPY scripts/common.sh scripts/
RUN bash -ec 'source scripts/common.sh; install_packages "${BUILD_PACKAGES[@]}" "${PACKAGING_PACKAGES[@]}"'
COPY . .
# How many compilers run at once. Each takes up to 1 GiB. Empty: one for each core.
ARG BUILD_JOBS=
RUN --mount=type=cache,id=weir-ccache,target=/ccache \
    export CCACHE_DIR=/ccache \
 && cmake --preset release -DWEIR_TESTS=OFF \
 && ninja -C build -j "${BUILD_JOBS:-$(nproc)}" -k 0 weir \
 && cpack --config build/CPackConfig.cmake -B build \
 && mkdir /package && mv build/weir_*.deb /package

# To have the package alone: --target package --output DIR
FROM scratch AS package
COPY --from=build /package /

FROM ${BASE_IMAGE}
RUN --mount=from=package,target=/package \
    apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
      /package/weir_*.deb ca-certificates curl tzdata-legacy \
 && apt-get clean && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --home-dir /var/lib/weir --shell /usr/sbin/nologin weir \
 && install -d -o weir -g weir /var/lib/weir
COPY --chmod=755 deploy/bin/ /usr/local/bin/
COPY --chown=weir:weir deploy/jobs/ /usr/share/weir/jobs/

USER 10001:10001
WORKDIR /var/lib/weir
# Other containers must get through, so a daemon here needs a token, and TLS or --allow-plaintext.
ENV WEIR_LISTEN=0.0.0.0:6123 WEIR_HTTP=0.0.0.0:8081
EXPOSE 6123 8081
HEALTHCHECK --interval=3s --timeout=5s --start-period=30s --retries=5 CMD ["weir-health"]
ENTRYPOINT ["weir"]
CMD ["--help"]
