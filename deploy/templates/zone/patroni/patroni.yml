# Patroni runs this zone's PostgreSQL, and promotes the synchronous standby if the primary is lost.
scope: holdfast
name: {{zone}}

# Not "etcd3". There, Patroni 3.0 renews its lock without checking whose it is, so a primary that
# comes back from a partition can take it from its successor, whose commits are then lost.
etcd:
  hosts: {{a}}:2379,{{b}}:2379,{{c}}:2379
  protocol: https
  cacert: &authority {{config}}/patroni/authority.pem
  cert: &certificate {{config}}/patroni/zone.pem
  key: &key {{config}}/patroni/zone-key.pem

restapi:
  listen: {{address}}:8008
  connect_address: {{address}}:8008
  cafile: *authority
  certfile: *certificate
  keyfile: *key
  verify_client: required

ctl:
  cacert: *authority
  certfile: *certificate
  keyfile: *key

# Read once, when the cluster is made. Afterwards use `patronictl edit-config`.
bootstrap:
  initdb: [data-checksums, no-locale, encoding: UTF8]
  post_bootstrap: psql --no-psqlrc --set=ON_ERROR_STOP=1 --file={{config}}/patroni/database.sql
  dcs:
    ttl: {{leaderSeconds}}
    loop_wait: 1
    retry_timeout: {{retrySeconds}}
    # Commits wait for a standby even when there is none, and only that standby can be promoted.
    synchronous_mode: true
    synchronous_mode_strict: true
    # A primary that has crashed is replaced, and does not keep everyone waiting while it recovers.
    master_start_timeout: 0
    # Patroni drops every slot that it does not know, and a shard's move makes its own.
    ignore_slots:
      - type: logical
        plugin: pgoutput
    postgresql:
      use_pg_rewind: true
      parameters:
        # Shards move between stores by logical replication.
        wal_level: logical
        max_replication_slots: 20
        max_wal_senders: 20
        max_connections: {{maxConnections}}
        shared_buffers: {{sharedBuffers}}
        max_wal_size: 8GB
        wal_keep_size: 1GB
        # A standby that stays away must not fill the primary's disk.
        max_slot_wal_keep_size: 64GB
        # Commits wait this long for a silent standby, before the other takes its place.
        wal_sender_timeout: 10s
        wal_receiver_timeout: 10s
        wal_retrieve_retry_interval: 500ms
        # Queues turn their rows over quickly.
        autovacuum_naptime: 5s

postgresql:
  listen: {{address}}:5432
  connect_address: {{address}}:5432
  data_dir: {{state}}/holdfast-patroni/data
  pgpass: {{state}}/holdfast-patroni/pgpass
  bin_dir: {{postgresPrograms}}
  basebackup: [checkpoint: fast]
  parameters:
    unix_socket_directories: ""
    password_encryption: scram-sha-256
    ssl: on
    ssl_cert_file: *certificate
    ssl_key_file: *key
  pg_hba:
    - hostssl all all {{network}} scram-sha-256
    - hostssl replication all {{network}} scram-sha-256
  authentication:
    superuser:
      username: postgres
      password: "{{superuserPassword}}"
      sslmode: verify-ca
      sslrootcert: *authority
    replication:
      username: replicator
      password: "{{replicatorPassword}}"
      sslmode: verify-ca
      sslrootcert: *authority

# A deposed primary can commit nothing without its standby, so it need not be reset by force.
watchdog:
  mode: "off"
