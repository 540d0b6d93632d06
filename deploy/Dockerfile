# `make image` builds this. Its context is dist/, as `make dist` leaves it.
FROM scratch
ARG TARGETARCH
COPY linux_${TARGETARCH}/hotkey /usr/local/bin/hotkey
COPY linux_${TARGETARCH}/LICENSE /LICENSE
# An image with no shell cannot run mkdir. A new volume takes this directory's owner.
COPY --chown=65532:65532 empty /data

USER 65532:65532
ENV PATH=/usr/local/bin HOTKEY_DATA=/data
VOLUME /data
# gRPC, gossip and HTTP. They stay on loopback until flags say otherwise.
EXPOSE 7401 7501 7501/udp 7601
ENTRYPOINT ["hotkey"]
CMD ["serve"]
