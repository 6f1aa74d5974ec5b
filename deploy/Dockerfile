# From the project's root: docker build -f deploy/Dockerfile -t cotenant:0.2.0 .
# "npm run image" builds this same file with no daemon and no image to pull: it supplies the stage "root" itself.
ARG BUILD_IMAGE=node:20-bookworm
ARG MICROMAMBA_IMAGE=mambaorg/micromamba:2

FROM ${MICROMAMBA_IMAGE} AS micromamba

FROM ${BUILD_IMAGE} AS build
COPY --from=micromamba /bin/micromamba /usr/local/bin/
WORKDIR /src
COPY . .
RUN node scripts/package.js image-root --output /out

FROM scratch AS root
COPY --from=build /out/root /

FROM scratch
COPY --from=root / /
ENV PATH=/usr/bin:/bin
ENTRYPOINT ["/usr/bin/cotenant"]
CMD ["run"]
