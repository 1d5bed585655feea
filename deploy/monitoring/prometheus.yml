# Scrapes one region of three nodes. Repeat both jobs for each further region, under other names
# that begin with "holdfast". A region of one node has that node as the target of both.
# Put $HOLDFAST_KEY in holdfast-key, and a copy of $HOLDFAST_CA_FILE in holdfast-ca.pem.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # What each node has done. Name each as its certificate does.
  - job_name: holdfast-nodes
    params: { scope: [node] }
    scheme: https
    authorization: { credentials_file: holdfast-key }
    tls_config: { ca_file: holdfast-ca.pem }
    static_configs:
      - targets: ["10.0.1.10:1234", "10.0.2.10:1234", "10.0.3.10:1234"]

  # What the region holds: once, from whichever node the balancer picks.
  - job_name: holdfast-region
    params: { scope: [region] }
    scheme: https
    authorization: { credentials_file: holdfast-key }
    tls_config: { ca_file: holdfast-ca.pem }
    static_configs:
      - targets: ["data.example.com:1234"]
