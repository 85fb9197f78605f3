# For the Compose files. Exemplars need the flag --enable-feature=exemplar-storage.
global: {scrape_interval: 15s, evaluation_interval: 15s}
rule_files: [rules.yaml]
scrape_configs:
  - job_name: trajeval
    # Every container that runs trajeval has this alias.
    dns_sd_configs:
      - {names: [trajeval], type: A, port: 9464, refresh_interval: 5s}
