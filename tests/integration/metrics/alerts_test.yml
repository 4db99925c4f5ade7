# For `promtool test rules`. Each alert must fire on one set of series and not on its neighbour.
rule_files: [alerts.yml]
tests:
  - name: the daemon
    interval: 1m
    input_series:
      - {series: 'up{job="evring", instance="down"}', values: 0x20}
      - {series: 'up{job="evring", instance="up"}', values: 1x18 0 1}
      - {series: 'up{job="other"}', values: 0x20}
      - {series: 'evring_start_time_seconds{instance="looping"}', values: 1x16 2 3 4 4}
      - {series: 'evring_start_time_seconds{instance="upgraded"}', values: 1x16 2 2 2 2}
      - {series: 'evring_refusals_total{reason="quota"}', values: 0x17 1 1 1}
      - {series: 'evring_refusals_total{reason="flood"}', values: 5x20}
      - {series: 'evring_refusals_total{reason="permission"}', values: 0+1x20}
      - {series: 'evring_rpc_duration_seconds_bucket{instance="slow", le="0.25"}', values: 0+90x20}
      - {series: 'evring_rpc_duration_seconds_bucket{instance="slow", le="1"}', values: 0+100x20}
      - {series: 'evring_rpc_duration_seconds_bucket{instance="slow", le="+Inf"}', values: 0+100x20}
      - {series: 'evring_rpc_duration_seconds_bucket{instance="fast", le="0.25"}', values: 0+999x20}
      - {series: 'evring_rpc_duration_seconds_bucket{instance="fast", le="+Inf"}', values: 0+1000x20}
    promql_expr_test:
      - expr: count by (alertname, instance, reason) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="EvringIsDown", instance="down"}', value: 1}
          - {labels: '{alertname="EvringKeepsRestarting", instance="looping"}', value: 1}
          - {labels: '{alertname="EvringIsRefusing", reason="quota"}', value: 1}
          - {labels: '{alertname="EvringCallsAreSlow", instance="slow"}', value: 1}

  - name: its domains
    interval: 1m
    input_series:
      - {series: 'evring_domain_responsive{domain="ill"}', values: 0x20}
      - {series: 'evring_domain_responsive{domain="well"}', values: 1x19 0}
      - {series: 'evring_oldest_wait_seconds{domain="ill"}', values: 0+60x20}
      - {series: 'evring_oldest_wait_seconds{domain="well"}', values: 599x20}
      - {series: 'evring_breaks_total{domain="ill", cause="ProducerLost"}', values: 0x17 1 1 1}
      - {series: 'evring_breaks_total{domain="new", cause="DeviceError"}', values: _x18 1 1 1}
      - {series: 'evring_breaks_total{domain="well", cause="ProducerLost"}', values: 3x20}
      - {series: 'evring_breaks_total{domain="well", cause="ProducerClosed"}', values: 0+9x20}
      - {series: evring_events_limit, values: 100x20}
      - {series: 'evring_events{domain="ill"}', values: 50x20}
      - {series: 'evring_retired_rings{domain="ill"}', values: 45x20}
      - {series: 'evring_events{domain="well"}', values: 89x20}
      - {series: 'evring_retired_rings{domain="well"}', values: 0x20}
      - {series: evring_clients_limit, values: 100x20}
      - {series: 'evring_clients{domain="ill"}', values: 91x20}
      - {series: 'evring_clients{domain="well"}', values: 89x20}
      - {series: evring_memory_limit_bytes, values: 100x20}
      - {series: 'evring_memory_bytes{domain="ill"}', values: 10x9 50x10}
      - {series: 'evring_memory_bytes{domain="well"}', values: 45x20}
    alert_rule_test:
      - {alertname: EvringMemoryIsRunningOut, eval_time: 9m, exp_alerts: []}
      - alertname: EvringWaitIsOld
        eval_time: 20m
        exp_alerts:
          - exp_labels: {domain: ill, severity: warning}
            exp_annotations:
              summary: A wait in ill has lasted 20m 0s.
              action: evring why --domain ill
    promql_expr_test:
      - expr: count by (alertname, domain) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="EvringDomainIsStuck", domain="ill"}', value: 1}
          - {labels: '{alertname="EvringWaitIsOld", domain="ill"}', value: 1}
          - {labels: '{alertname="EvringRecorderWasLost", domain="ill"}', value: 1}
          - {labels: '{alertname="EvringRecorderWasLost", domain="new"}', value: 1}
          - {labels: '{alertname="EvringEventsAreRunningOut", domain="ill"}', value: 1}
          - {labels: '{alertname="EvringClientsAreRunningOut", domain="ill"}', value: 1}
          - {labels: '{alertname="EvringMemoryIsRunningOut"}', value: 1}
