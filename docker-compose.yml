# See docs/containers.md. Set REDIS_PASSWORD and GRAFANA_PASSWORD first.
name: plumewatch

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-plumewatch: &plumewatch
  <<: *confined
  image: plumewatch:0.3.0
  # It is built here, and a registry's image of that name would be a stranger's.
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  stop_grace_period: 40s
  environment:
    REDIS_PASSWORD: ${REDIS_PASSWORD:?set it to 16 or more random characters}

x-worker: &worker
  <<: *plumewatch
  depends_on: [redis]
  volumes: ["./docker/plant.yml:/etc/plumewatch/plant.yml:ro", "workers:/var/lib/plumewatch"]
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8081/readyz', timeout=3)"]

services:
  redis:
    <<: *confined
    image: redis:8.2.1-alpine
    user: redis
    read_only: true
    command: [redis-server, --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD:?set it to 16 or more random characters}"]

  first-start:
    <<: *plumewatch
    restart: "no"
    entrypoint: [sh, /etc/plumewatch/first-start.sh]
    volumes: ["./docker:/etc/plumewatch:ro", "data:/var/lib/plumewatch", "token:/run/prometheus"]

  plumewatch:
    <<: *plumewatch
    pull_policy: build
    build: {context: ., dockerfile: docker/Dockerfile, target: cpu}
    hostname: plumewatch
    depends_on:
      first-start: {condition: service_completed_successfully}
      redis: {condition: service_started}
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["data:/var/lib/plumewatch"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8080/readyz', timeout=3)"]

  worker:
    <<: *worker
    command: [worker, /etc/plumewatch/plant.yml, --name, cpu, --probes, "127.0.0.1:8081", --log-format, json]

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    volumes: ["./docker/gpu-worker.yml:/etc/plumewatch/plant.yml:ro", "workers:/var/lib/plumewatch"]
    image: plumewatch:0.3.0-gpu
    pull_policy: build
    build: {context: ., dockerfile: docker/Dockerfile, target: gpu}
    command: [worker, /etc/plumewatch/plant.yml, --name, gpu, --probes, "127.0.0.1:8081", --log-format, json]
    # The detector's own process takes its clips through shared memory.
    shm_size: 256m
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  camera:
    <<: *plumewatch
    environment: {}
    command: [demo-cameras, --listen, "0.0.0.0:8554"]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    depends_on: [plumewatch]
    volumes:
      - ./docker/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/prometheus/rules.yml:/etc/prometheus/rules.yml:ro
      - token:/run/prometheus:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.1
    depends_on: [prometheus]
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it to a password for Grafana's user admin}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./docker/grafana/datasources.yml:/etc/grafana/provisioning/datasources/plumewatch.yml:ro
      - ./docker/grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/plumewatch.yml:ro
      - ./deploy/grafana:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes: {data: {}, workers: {}, token: {}, prometheus: {}, grafana: {}}
