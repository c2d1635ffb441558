# docs/install.md says how to run the image, and how far this file has been tested.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /source
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH VERSION
RUN export GOARCH=$TARGETARCH && \
    mkdir -p /owned/data /image/tmp /image/etc/ssl/certs /image/usr/bin /image/usr/share/doc/ordo && \
    packaging/compile "$VERSION" /image/usr/bin/ordo && \
    packaging/notices >/image/usr/share/doc/ordo/THIRD-PARTY-NOTICES.txt && \
    cp /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ && \
    chmod 700 /owned/data && chmod 1777 /image/tmp

FROM scratch
COPY --from=build /image/ /
COPY --from=build --chown=65532:65532 /owned/ /
USER 65532:65532
VOLUME /data
EXPOSE 9858
ENTRYPOINT ["/usr/bin/ordo"]
# A server listens beyond loopback only once its folder has a key.
CMD ["serve", "--data", "/data", "--listen", "0.0.0.0:9858"]
