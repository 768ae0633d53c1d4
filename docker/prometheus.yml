global:
  scrape_interval: 5s
  evaluation_interval: 5s
rule_files:
  - /etc/prometheus/rules.yml
scrape_configs:
  - job_name: plumewatch
    authorization:
      credentials_file: /run/prometheus/token
    static_configs:
      - targets: ["plumewatch:8080"]
