# A back end that is named is an error if it cannot run, where `auto` would fall back to the CPU.
backend: torch-cuda
data_dir: /var/lib/plumewatch/data
cluster:
  url: redis://redis:6379
  password_env: REDIS_PASSWORD
