global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - alerts.yaml

scrape_configs:
  - job_name: maxset
    # Compose answers a service's name with the address of each replica.
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 6066
        refresh_interval: 10s
