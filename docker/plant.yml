# The worker reads this file. The coordinator gets a copy at its first start, which the console then edits.
listen: 0.0.0.0:8080
data_dir: /var/lib/plumewatch/data
cluster:
  url: redis://redis:6379
  password_env: REDIS_PASSWORD
cameras:
  - name: demo
    url: rtsp://camera:8554/north-flange
    band: mwir
