# promtool test rules docker/prometheus/alerts.test.yml

rule_files:
  - alerts.yml
evaluation_interval: 5s

tests:
  - name: A stampede fires after 10 s, though readings are missed, and ends with it
    interval: 5s
    input_series:
      - series: catalog_db_identical_queries{job="catalog", instance="a"}
        values: 0 40 stale 40 40 0 0
      - series: catalog_db_identical_queries{job="catalog", instance="b"}
        values: 0 40 stale 40 40 0 0
    alert_rule_test:
      - { eval_time: 10s, alertname: IdenticalQueries, exp_alerts: [] }
      - eval_time: 15s
        alertname: IdenticalQueries
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: 40 identical queries are running at once in Postgres.
              runbook: docs/runbook.md#identicalqueries
      - { eval_time: 25s, alertname: IdenticalQueries, exp_alerts: [] }

  - name: Three at once is the service's own cap
    interval: 5s
    input_series:
      - series: catalog_db_identical_queries{job="catalog", instance="a"}
        values: 3x12
    alert_rule_test:
      - { eval_time: 1m, alertname: IdenticalQueries, exp_alerts: [] }

  - name: Brief spikes that the pods catch in turn are no stampede
    interval: 5s
    input_series:
      - series: catalog_db_identical_queries{job="catalog", instance="a"}
        values: 9 0 0 9
      - series: catalog_db_identical_queries{job="catalog", instance="b"}
        values: 0 9 0 0
      - series: catalog_db_identical_queries{job="catalog", instance="c"}
        values: 0 0 9 0
    alert_rule_test:
      - { eval_time: 15s, alertname: IdenticalQueries, exp_alerts: [] }

  - name: Three failures in the fleet fire, but not one, nor other outcomes
    interval: 1m
    input_series:
      - series: catalog_cache_rebuilds_total{job="catalog", instance="a", cache="trending", outcome="failed"}
        values: 0x5 1x10
      - series: catalog_cache_rebuilds_total{job="catalog", instance="b", cache="trending", outcome="failed"}
        values: 0x6 2x9
      - series: catalog_cache_rebuilds_total{job="catalog", instance="a", cache="listing", outcome="fenced"}
        values: 0+9x16
    alert_rule_test:
      - { eval_time: 6m, alertname: RebuildsFailing, exp_alerts: [] }
      - eval_time: 7m
        alertname: RebuildsFailing
        exp_alerts:
          - exp_labels: { severity: warning, cache: trending }
            exp_annotations:
              summary: Rebuilds of trending keep failing.
              runbook: docs/runbook.md#rebuildsfailing
      - { eval_time: 13m, alertname: RebuildsFailing, exp_alerts: [] }

  - name: A ranking fires at three quarters of its life, by its name
    interval: 1m
    input_series:
      - series: catalog_trending_age_seconds{job="catalog", instance="a", window="7d"}
        values: 2400+60x10
      - series: catalog_trending_age_seconds{job="catalog", instance="a", window="30d"}
        values: 500x10
      - series: catalog_cache_stale_until_seconds{job="catalog", instance="a", cache="trending"}
        values: 3600x10
      - series: catalog_cache_stale_until_seconds{job="catalog", instance="a", cache="category-trending"}
        values: 60x10
    alert_rule_test:
      - { eval_time: 5m, alertname: HomePageBlockExpiring, exp_alerts: [] }
      - eval_time: 8m
        alertname: HomePageBlockExpiring
        exp_alerts:
          - exp_labels: { severity: critical, window: 7d }
            exp_annotations:
              summary: The 7d ranking has used 80% of its life.
              runbook: docs/runbook.md#homepageblockexpiring

  - name: One window's failures and slowness fire by its name
    interval: 1m
    input_series:
      - series: catalog_trending_failures_total{job="catalog", instance="a", window="30d"}
        values: 0x5 4x9
      - series: catalog_trending_failures_total{job="catalog", instance="a", window="7d"}
        values: 0x15
      - series: catalog_trending_timeout_used_ratio{job="catalog", instance="a", window="30d"}
        values: 0.5x5 0.8x9
    alert_rule_test:
      - { eval_time: 4m, alertname: RankingFailing, exp_alerts: [] }
      - { eval_time: 4m, alertname: RankingSlow, exp_alerts: [] }
      - eval_time: 8m
        alertname: RankingFailing
        exp_alerts:
          - exp_labels: { severity: warning, window: 30d }
            exp_annotations:
              summary: Rebuilds of the 30d ranking keep failing.
              runbook: docs/runbook.md#rankingfailing
      - eval_time: 8m
        alertname: RankingSlow
        exp_alerts:
          - exp_labels: { severity: warning, window: 30d }
            exp_annotations:
              summary: The 30d ranking takes 80% of its time limit.
              runbook: docs/runbook.md#rankingslow

  - name: An empty default window and a missing one count, and another window does not
    interval: 1m
    input_series:
      - series: catalog_trending_window_info{job="catalog", instance="a", window="7d", default="true"}
        values: 1x5
      - series: catalog_trending_window_info{job="catalog", instance="b", window="7d", default="true"}
        values: 1x5
      - series: catalog_trending_window_info{job="catalog", instance="a", window="1h", default="false"}
        values: 1x5
      - series: catalog_trending_categories{job="catalog", instance="a", window="7d"}
        values: 20 20 0x3
      - series: catalog_trending_categories{job="catalog", instance="b", window="7d"}
        values: 20 20 stale
      - series: catalog_trending_categories{job="catalog", instance="b", window="24h"}
        values: 20x5
    alert_rule_test:
      - { eval_time: 2m30s, alertname: HomePageBlockEmpty, exp_alerts: [] }
      - eval_time: 3m
        alertname: HomePageBlockEmpty
        exp_alerts:
          - exp_labels: { severity: critical, window: 7d }
            exp_annotations:
              summary: The 7d ranking is empty or missing on 2 of the pods.
              runbook: docs/runbook.md#homepageblockempty

  - name: A full loader queue fires
    interval: 5s
    input_series:
      - series: catalog_cache_loads_shed_total{job="catalog", instance="a"}
        values: 0x12 50x24
    alert_rule_test:
      - { eval_time: 1m, alertname: RequestsShed, exp_alerts: [] }
      - eval_time: 1m10s
        alertname: RequestsShed
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The service is turning requests away.
              runbook: docs/runbook.md#requestsshed
      - { eval_time: 2m30s, alertname: RequestsShed, exp_alerts: [] }

  - name: A route's 503 fires, but not a probe's
    interval: 5s
    input_series:
      - series: http_request_duration_seconds_count{job="catalog", instance="a", route="/health/ready", status="503"}
        values: 0+1x24
      - series: http_request_duration_seconds_count{job="catalog", instance="a", route="/sales", status="200"}
        values: 0+9x24
      - series: http_request_duration_seconds_count{job="catalog", instance="a", route="/sales", status="503"}
        values: _x13 1+1x11
    alert_rule_test:
      - { eval_time: 1m, alertname: RequestsShed, exp_alerts: [] }
      - eval_time: 1m30s
        alertname: RequestsShed
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The service is turning requests away.
              runbook: docs/runbook.md#requestsshed

  - name: An outage fires, but not a failover
    interval: 5s
    input_series:
      - series: catalog_cache_redis_circuit_open{job="catalog", instance="a"}
        values: 1 1 1 0 1x10
      - series: catalog_cache_redis_circuit_open{job="catalog", instance="b"}
        values: 0x14
    alert_rule_test:
      - { eval_time: 10s, alertname: RedisUnreachable, exp_alerts: [] }
      - { eval_time: 45s, alertname: RedisUnreachable, exp_alerts: [] }
      - eval_time: 50s
        alertname: RedisUnreachable
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: Redis is out of reach for 1 of the pods.
              runbook: docs/runbook.md#redisunreachable

  - name: One pod that stays behind fires, but not a hiccup
    interval: 5s
    input_series:
      - series: catalog_cache_invalidation_lag_seconds{job="catalog", instance="a"}
        values: 0.2x7 4 0.2 5+5x10
      - series: catalog_cache_invalidation_lag_seconds{job="catalog", instance="b"}
        values: 0.2x20
    alert_rule_test:
      - { eval_time: 35s, alertname: InvalidationsLagging, exp_alerts: [] }
      - { eval_time: 40s, alertname: InvalidationsLagging, exp_alerts: [] }
      - eval_time: 1m20s
        alertname: InvalidationsLagging
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Invalidations are 35s behind.
              runbook: docs/runbook.md#invalidationslagging

  - name: An hour without a sale fires, until one comes
    interval: 1m
    input_series:
      - series: catalog_newest_sale_age_seconds{job="catalog", instance="a"}
        values: 3480+60x5 2
    alert_rule_test:
      - { eval_time: 2m, alertname: SalesStopped, exp_alerts: [] }
      - eval_time: 4m
        alertname: SalesStopped
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: No sale has arrived for over an hour.
              runbook: docs/runbook.md#salesstopped
      - { eval_time: 6m, alertname: SalesStopped, exp_alerts: [] }

  - name: A pod that stays down fires, but not a restart
    interval: 5s
    input_series:
      - series: up{job="catalog", instance="a"}
        values: 1 0 0 0 1 0x20
      - series: up{job="catalog", instance="b"}
        values: 1x25
    alert_rule_test:
      - { eval_time: 15s, alertname: PodsNotScraped, exp_alerts: [] }
      - { eval_time: 1m20s, alertname: PodsNotScraped, exp_alerts: [] }
      - eval_time: 1m30s
        alertname: PodsNotScraped
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Prometheus cannot scrape some of the pods, or finds none.
              runbook: docs/runbook.md#podsnotscraped

  - name: A job without pods fires
    interval: 5s
    input_series: []
    alert_rule_test:
      - eval_time: 1m
        alertname: PodsNotScraped
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Prometheus cannot scrape some of the pods, or finds none.
              runbook: docs/runbook.md#podsnotscraped

  - name: 500 refusals between two scrapes fire, and a missed scrape does not repeat it
    interval: 5s
    input_series:
      - series: http_request_duration_seconds_count{job="catalog", instance="a", route="/sales", status="503"}
        values: _x12 500x20 stale 500x30
    alert_rule_test:
      - { eval_time: 55s, alertname: RequestsShed, exp_alerts: [] }
      - eval_time: 1m5s
        alertname: RequestsShed
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The service is turning requests away.
              runbook: docs/runbook.md#requestsshed
      - { eval_time: 2m10s, alertname: RequestsShed, exp_alerts: [] }
      - { eval_time: 3m45s, alertname: RequestsShed, exp_alerts: [] }

  - name: A single 500 fires, and so does the next
    interval: 5s
    input_series:
      - series: http_request_duration_seconds_count{job="catalog", instance="a", route="/sales", status="500"}
        values: _x12 1x24 2x12
    alert_rule_test:
      - { eval_time: 55s, alertname: RequestsFailing, exp_alerts: [] }
      - eval_time: 1m5s
        alertname: RequestsFailing
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The service is answering 500.
              runbook: docs/runbook.md#requestsfailing
      - { eval_time: 2m10s, alertname: RequestsFailing, exp_alerts: [] }
      - eval_time: 3m10s
        alertname: RequestsFailing
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The service is answering 500.
              runbook: docs/runbook.md#requestsfailing

  - name: A database that stays unreadable fires, but not a restart
    interval: 5s
    input_series:
      - series: catalog_db_readable{job="catalog", instance="a"}
        values: 1 0 0 1 0x10
      - series: catalog_db_readable{job="catalog", instance="b"}
        values: 1x14
    alert_rule_test:
      - { eval_time: 10s, alertname: PostgresUnreadable, exp_alerts: [] }
      - { eval_time: 45s, alertname: PostgresUnreadable, exp_alerts: [] }
      - eval_time: 50s
        alertname: PostgresUnreadable
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: Postgres cannot be read by 1 of the pods.
              runbook: docs/runbook.md#postgresunreadable

  - name: One mismatch fires for 15 minutes, even from before the first scrape
    interval: 1m
    input_series:
      - series: catalog_audit_mismatches_total{job="catalog", instance="a"}
        values: 0x25 1x20
      - series: catalog_audit_mismatches_total{job="catalog", instance="b"}
        values: _x2 3x44
    alert_rule_test:
      - { eval_time: 1m, alertname: CachedPricesWrong, exp_alerts: [] }
      - eval_time: 3m
        alertname: CachedPricesWrong
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: The auditor found cached listings that differ from Postgres.
              runbook: docs/runbook.md#cachedpriceswrong
      - { eval_time: 20m, alertname: CachedPricesWrong, exp_alerts: [] }
      - eval_time: 27m
        alertname: CachedPricesWrong
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: The auditor found cached listings that differ from Postgres.
              runbook: docs/runbook.md#cachedpriceswrong
      - { eval_time: 43m, alertname: CachedPricesWrong, exp_alerts: [] }

  - name: Commands that keep failing fire, but not a burst, nor an outage
    interval: 5s
    input_series:
      - series: catalog_cache_redis_errors_total{job="catalog", instance="a"}
        values: 0 0 90x20 90+5x30
      - series: catalog_cache_redis_errors_total{job="catalog", instance="b"}
        values: 0+5x52
      - series: catalog_cache_redis_circuit_open{job="catalog", instance="b"}
        values: 1x52
    alert_rule_test:
      - { eval_time: 30s, alertname: RedisRefusingCommands, exp_alerts: [] }
      - { eval_time: 1m30s, alertname: RedisRefusingCommands, exp_alerts: [] }
      - eval_time: 3m30s
        alertname: RedisRefusingCommands
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Redis keeps failing commands from 1 of the pods.
              runbook: docs/runbook.md#redisrefusingcommands

  - name: Calls that keep running uncached fire, but not a single one
    interval: 1m
    input_series:
      - series: catalog_cache_uncached_calls_total{job="catalog", instance="a", cache="categories"}
        values: 0 0 1x13 1+30x10
    alert_rule_test:
      - { eval_time: 7m, alertname: CallsUncached, exp_alerts: [] }
      - eval_time: 24m
        alertname: CallsUncached
        exp_alerts:
          - exp_labels: { severity: warning, cache: categories }
            exp_annotations:
              summary: Values of categories cannot be cached, so each call reads Postgres.
              runbook: docs/runbook.md#callsuncached
