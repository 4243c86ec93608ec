# From the repository's root: docker build -f deploy/Dockerfile -t adheed .
# For CUDA add --build-arg EXTRA=gpu. Its libraries come as wheels, so the base image is the same.
FROM python:3.11-slim-bookworm AS base
ENV PATH=/opt/adheed/bin:$PATH ORT_DISABLE_TELEMETRY=1 ADHEED_MODELS=/opt/adheed/models

FROM base AS build
ARG EXTRA=
WORKDIR /src
COPY . .
RUN python -m venv /opt/adheed && /opt/adheed/bin/pip install --no-cache-dir -c constraints.txt ".${EXTRA:+[$EXTRA]}"
RUN adheed models fetch

FROM base
COPY --from=build /opt/adheed /opt/adheed
RUN install -d -o 10001 -g 10001 -m 700 /data
USER 10001:10001
# Only /data and /tmp are written.
ENV ADHEED_HOST=0.0.0.0 ADHEED_DATA=/data HOME=/tmp
EXPOSE 8080/tcp 8080/udp 8081/tcp
ENTRYPOINT ["adheed"]
CMD ["serve"]
