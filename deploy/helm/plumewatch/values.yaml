image:
  # Required: where you pushed the images that docker/Dockerfile builds.
  repository: ""
  # Default: the chart's appVersion. Workers with a GPU add -gpu to it.
  tag: ""
  pullSecrets: []

# Required: a Secret with the key REDIS_PASSWORD. Each of its keys becomes a variable of the coordinator, for `password_env`.
secret: ""

# A Secret of type kubernetes.io/tls, to serve HTTPS.
tlsSecret: ""

# The coordinator's first config, but for listen, data_dir, tls and cluster. After that, its own copy counts.
config:
  cameras: []

coordinator:
  storage: 20Gi
  serviceType: ClusterIP
  # The ports of the outputs in `config`, such as {modbus: 5020, opcua: 4840}.
  ports: {}
  resources:
    requests: {cpu: 500m, memory: 512Mi}

workers:
  replicas: 2
  gpu: false
  # For leaks and evidence that the coordinator has not yet taken.
  storage: 5Gi
  # Any of model, backend and precision.
  config: {}
  resources:
    requests: {cpu: "2", memory: 1Gi}
  nodeSelector: {}
  tolerations: []

redis:
  # Your own server, in place of the one that the chart starts.
  url: ""
  # A Secret with the key ca.crt, if that server's certificate has an authority of its own.
  caSecret: ""
  image: redis:8.2.1-alpine
