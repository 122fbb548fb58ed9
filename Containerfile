# podman build -t ingot .
# podman run --name ingot --network host --cap-add NET_RAW -v ingot:/var/lib/ingot ingot
# podman exec ingot ingot node list
FROM golang:1.26-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends kmod xz-utils
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /out/bin/ ./cmd/ingot ./cmd/ingot-agent \
 && /out/bin/ingot ramdisk build --dir /out/ramdisk

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates ipxe grub-common grub-pc-bin grub-efi-amd64-bin \
 && rm -rf /var/lib/apt/lists/*
COPY --from=build /out/bin/ /usr/bin/
COPY --from=build /out/ramdisk/ /usr/share/ingot/ramdisk/
ENV OS_NETBOOT__RAMDISK_DIR=/usr/share/ingot/ramdisk
ENV OS_INGOT__GENERATE_LOGIN=true
VOLUME /var/lib/ingot
ENTRYPOINT ["ingot"]
CMD ["serve", "--data-dir", "/var/lib/ingot"]
