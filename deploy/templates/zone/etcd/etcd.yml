# etcd holds only Patroni's leader lock. Whoever can write to it decides which PostgreSQL is the
# primary, so peers and clients must show a certificate of the layout's authority.
name: {{zone}}
data-dir: {{state}}/holdfast-etcd
logger: zap
log-level: warn

listen-peer-urls: https://{{address}}:2380
initial-advertise-peer-urls: https://{{address}}:2380
listen-client-urls: https://{{address}}:2379
advertise-client-urls: https://{{address}}:2379

initial-cluster: a=https://{{a}}:2380,b=https://{{b}}:2380,c=https://{{c}}:2380
initial-cluster-token: holdfast
initial-cluster-state: new

# patroni.yml says why it uses the older API.
enable-v2: true
# A member that comes back from a partition does not force an election.
pre-vote: true

client-transport-security: &tls
  cert-file: {{config}}/etcd/zone.pem
  key-file: {{config}}/etcd/zone-key.pem
  trusted-ca-file: {{config}}/etcd/authority.pem
  client-cert-auth: true
peer-transport-security: *tls
