# One machine. docs/reference/deployment.md lists the variables.
name: adheed

x-service: &service
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}
  networks: [inside]

x-stage: &stage
  <<: *service
  image: &image ${IMAGE:-adheed}
  pull_policy: never
  environment:
    ADHEED_STAGE_PORT: "7000"
    ADHEED_METRICS_PORT: "9100"
    ADHEED_STAGE_SECRET: ${STAGE_SECRET:?}
  mem_limit: 512m
  healthcheck: &healthcheck
    # This port opens only after the stage has warmed up.
    test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 9100))"]
    interval: 10s
    timeout: 5s
    start_period: 60s

services:
  gateway:
    <<: *service
    image: *image
    pull_policy: never
    command: [serve]
    environment:
      ADHEED_WORKERS: ${WORKERS:-2}
      ADHEED_PUBLIC_URL: https://${SITE_HOST:?}
      ADHEED_PUBLIC_ADDRESS: ${PUBLIC_ADDRESS:?}
      ADHEED_STORE: redis://:${REDIS_PASSWORD:?}@redis:6379
      ADHEED_STAGE: face=face:7000 gaze=gaze:7000 speaking=speaking:7000 drowsiness=drowsiness:7000 presence=presence:7000
      ADHEED_STAGE_SECRET: ${STAGE_SECRET:?}
      ADHEED_TURN_URL: turn:${PUBLIC_ADDRESS:?}:3478 turn:${PUBLIC_ADDRESS:?}:3478?transport=tcp
      ADHEED_TURN_SECRET: ${TURN_SECRET:?}
      ADHEED_DRAIN_SECONDS: "120"
    ports:
      - 127.0.0.1:8080:8080  # for your TLS proxy
      - 127.0.0.1:8081:8081
      - 8080-8087:8080-8087/udp  # one for each worker
    networks:
      inside:
      edge: {ipv4_address: 172.30.80.10}
    volumes: ["data:/data"]
    mem_limit: 6g
    stop_grace_period: 140s
    healthcheck:
      <<: *healthcheck
      test: [CMD, python, -c, "import urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:8080/readyz')"]
    # Also the order of stopping: all of these outlast the drain.
    depends_on:
      redis: &healthy {condition: service_healthy}
      face: *healthy
      gaze: *healthy
      speaking: *healthy
      drowsiness: *healthy
      presence: *healthy
      coturn: {condition: service_started}

  face: {<<: *stage, command: [stage, face], mem_limit: 4g}  # room for CUDA's libraries
  gaze: {<<: *stage, command: [stage, gaze]}
  speaking: {<<: *stage, command: [stage, speaking]}
  drowsiness: {<<: *stage, command: [stage, drowsiness]}
  presence: {<<: *stage, command: [stage, presence]}

  redis:
    <<: *service
    image: redis:7.2-alpine
    user: redis
    entrypoint: [redis-server]
    command: [/etc/redis/redis.conf, --dir, /data, --requirepass, "${REDIS_PASSWORD:?}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?}
    volumes: ["./redis.conf:/etc/redis/redis.conf:ro", "redis:/data"]
    mem_limit: 4g
    stop_grace_period: 60s
    healthcheck:
      <<: *healthcheck
      test: [CMD, sh, -c, "redis-cli -h 127.0.0.1 ping | grep -q PONG"]

  coturn:
    <<: *service
    image: coturn/coturn:4.6.3
    entrypoint: [turnserver]
    command:
      - -c
      - /etc/coturn/turnserver.conf
      - --static-auth-secret=${TURN_SECRET:?}
      - --listening-ip=172.30.80.11
      - --relay-ip=172.30.80.11
      # Browsers ask for the public address. This turns it into the gateway's, so the host itself is never a peer.
      - --external-ip=${PUBLIC_ADDRESS:?}/172.30.80.10
      - --allowed-peer-ip=172.30.80.10
    cap_add: [NET_BIND_SERVICE]  # The image's binary carries it, and does not start without.
    ports: ["3478:3478", "3478:3478/udp"]
    networks:
      edge: {ipv4_address: 172.30.80.11}
    volumes: ["./turnserver.conf:/etc/coturn/turnserver.conf:ro"]
    mem_limit: 512m

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    entrypoint: [prometheus]
    command:
      - --config.file=/etc/prometheus/prometheus.yaml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.size=8GB
      - --web.listen-address=0.0.0.0:9090
    ports: ["127.0.0.1:9090:9090"]
    networks: [inside, monitoring]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    mem_limit: 1g

  grafana:
    <<: *service
    image: grafana/grafana:12.2.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?}
    ports: ["127.0.0.1:3000:3000"]
    networks: [monitoring]
    volumes:
      - ./grafana/grafana.ini:/etc/grafana/grafana.ini:ro
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/adheed.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/adheed.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/adheed.json:ro
      - grafana:/var/lib/grafana
    mem_limit: 512m

networks:
  inside: {internal: true}
  monitoring:
  edge:
    ipam:
      config: [{subnet: 172.30.80.0/24}]

volumes:
  data:
  redis:
  prometheus:
  grafana:
