# For docs/tutorial.md. The intervals are short so that the alert comes soon.
global: {scrape_interval: 5s, evaluation_interval: 5s}
rule_files: [../../deploy/prometheus/rules.yaml]
scrape_configs:
  - job_name: trajeval
    static_configs: [{targets: ["localhost:9464"]}]
