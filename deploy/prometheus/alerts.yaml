groups:
  - name: encapi
    rules:
      - alert: EncapiDown
        expr: absent(encapi_revision)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No replica of encapi is being scraped. Puppet runs may be failing.
      - alert: EncapiLookupsFailing
        expr: sum(increase(encapi_lookups_total{result="error"}[5m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Lookups get errors, and each one fails a Puppet run.
      - alert: EncapiServingStale
        expr: encapi_staleness_seconds > 60
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has lost its database. It serves known nodes until ENCAPI_MAX_STALE."
      - alert: EncapiDatabaseLostNodes
        expr: encapi_retained_records > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has records that the database has lost. Restore it, or apply the stacks that `encapi retained list` names."
      - alert: EncapiSnapshotFailing
        expr: encapi_snapshot_failing == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot write its snapshot. Its log says why."
      - alert: EncapiEmpty
        expr: encapi_nodes == 0 and encapi_database_up == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: encapi holds no nodes. Apply the stacks.
      - alert: EncapiUnknownHosts
        expr: sum(increase(encapi_lookups_total{result="not_found"}[1h])) > 3
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Hosts that encapi does not know keep asking. See audit.unknown_hosts.
      - alert: EncapiFallbackInUse
        expr: sum(increase(encapi_lookups_total{result="fallback"}[1h])) > 0
        labels: { severity: info }
        annotations:
          summary: Unseeded hosts still depend on the old classifier. See audit.fallback_hosts.
      - alert: EncapiPoolExhausted
        expr: encapi_pool_connections{state="waiting"} > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Requests on {{ $labels.instance }} are waiting for a database connection.
