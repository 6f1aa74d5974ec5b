# From the project's root: docker build -f deploy/Dockerfile -t cotenant:0.1.0 .
ARG BUILD_IMAGE=node:20-bookworm
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
RUN npm run deb

FROM ${BASE_IMAGE}
RUN --mount=from=build,source=/src,target=/src \
    apt-get update \
    && apt-get install --yes --no-install-recommends /src/cotenant_*.deb libgssapi-krb5-2 \
    && rm -rf /var/lib/apt/lists/*
ENTRYPOINT ["/usr/bin/cotenant"]
CMD ["run"]
