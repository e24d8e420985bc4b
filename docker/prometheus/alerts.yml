# Each alert is about the whole fleet, so a fault on twelve pods is one alert and not twelve.

groups:
  - name: catalog
    interval: 5s
    rules:
      # Every pod samples the same database, each at its own moment. Their median ignores a brief
      # spike that one of them caught, and the range bridges a reading that Postgres was too busy for.
      - alert: IdenticalQueries
        expr: quantile(0.5, last_over_time(catalog_db_identical_queries{job="catalog"}[14s])) > 3
        for: 10s
        labels:
          severity: critical
        annotations:
          summary: '{{ $value | printf "%.0f" }} identical queries are running at once in Postgres.'
          runbook: docs/runbook.md#identicalqueries

      - alert: RebuildsFailing
        expr: sum by (cache) (increase(catalog_cache_rebuilds_total{job="catalog", outcome="failed"}[5m])) >= 3
        labels:
          severity: warning
        annotations:
          summary: Rebuilds of {{ $labels.cache }} keep failing.
          runbook: docs/runbook.md#rebuildsfailing

      - alert: RankingFailing
        expr: sum by (window) (increase(catalog_trending_failures_total{job="catalog"}[5m])) >= 3
        labels:
          severity: warning
        annotations:
          summary: Rebuilds of the {{ $labels.window }} ranking keep failing.
          runbook: docs/runbook.md#rankingfailing

      - alert: RankingSlow
        expr: max by (window) (catalog_trending_timeout_used_ratio{job="catalog"}) > 0.6
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: The {{ $labels.window }} ranking takes {{ $value | humanizePercentage }} of its time limit.
          runbook: docs/runbook.md#rankingslow

      - alert: HomePageBlockExpiring
        expr: |
          max by (window) (
            catalog_trending_age_seconds{job="catalog"}
            / on (instance) group_left catalog_cache_stale_until_seconds{job="catalog", cache="trending"}
          ) > 0.75
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: The {{ $labels.window }} ranking has used {{ $value | humanizePercentage }} of its life.
          runbook: docs/runbook.md#homepageblockexpiring

      # Only the default window, since an hour may well have no sales. A pod that holds no ranking has no series for it.
      - alert: HomePageBlockEmpty
        expr: |
          count by (window) (
            catalog_trending_window_info{job="catalog", default="true"}
            unless on (instance, window) catalog_trending_categories{job="catalog"} > 0
          )
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The {{ $labels.window }} ranking is empty or missing on {{ $value }} of the pods.
          runbook: docs/runbook.md#homepageblockempty

      # A status has no series until it has been sent, and rate() is blind to a series' first value.
      # So this looks for counts that differ from a minute ago, or were not there then.
      # A readiness probe answers 503 at every start and stop.
      - alert: RequestsShed
        expr: |
          sum(rate(catalog_cache_loads_shed_total{job="catalog"}[1m])) > 0
          or
          count(
            http_request_duration_seconds_count{job="catalog", status="503", route!="/health/ready"}
            unless http_request_duration_seconds_count{job="catalog", status="503", route!="/health/ready"}
              == last_over_time(http_request_duration_seconds_count{job="catalog", status="503", route!="/health/ready"}[1h] offset 1m)
          )
        labels:
          severity: warning
        annotations:
          summary: The service is turning requests away.
          runbook: docs/runbook.md#requestsshed

      - alert: RequestsFailing
        expr: |
          count(
            http_request_duration_seconds_count{job="catalog", status="500"}
            unless http_request_duration_seconds_count{job="catalog", status="500"}
              == last_over_time(http_request_duration_seconds_count{job="catalog", status="500"}[1h] offset 1m)
          )
        labels:
          severity: warning
        annotations:
          summary: The service is answering 500.
          runbook: docs/runbook.md#requestsfailing

      - alert: PostgresUnreadable
        expr: count(catalog_db_readable{job="catalog"} == 0)
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: Postgres cannot be read by {{ $value }} of the pods.
          runbook: docs/runbook.md#postgresunreadable

      # A pod may find one before its first scrape, which increase() would miss.
      - alert: CachedPricesWrong
        expr: |
          count(
            catalog_audit_mismatches_total{job="catalog"} > 0
            unless catalog_audit_mismatches_total{job="catalog"}
              == last_over_time(catalog_audit_mismatches_total{job="catalog"}[1h] offset 15m)
          )
        labels:
          severity: critical
        annotations:
          summary: The auditor found cached listings that differ from Postgres.
          runbook: docs/runbook.md#cachedpriceswrong

      - alert: CallsUncached
        expr: sum by (cache) (rate(catalog_cache_uncached_calls_total{job="catalog"}[5m])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Values of {{ $labels.cache }} cannot be cached, so each call reads Postgres.
          runbook: docs/runbook.md#callsuncached

      - alert: RedisUnreachable
        expr: sum(catalog_cache_redis_circuit_open{job="catalog"}) > 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: Redis is out of reach for {{ $value }} of the pods.
          runbook: docs/runbook.md#redisunreachable

      # A Redis that is full still answers reads, so the circuit stays closed.
      - alert: RedisRefusingCommands
        expr: |
          count(
            sum by (instance) (rate(catalog_cache_redis_errors_total{job="catalog"}[30s])) > 0
            unless on (instance) min_over_time(catalog_cache_redis_circuit_open{job="catalog"}[30s]) == 1
          )
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: Redis keeps failing commands from {{ $value }} of the pods.
          runbook: docs/runbook.md#redisrefusingcommands

      # From 1 s, a pod stops trusting Redis for never-stale reads.
      - alert: InvalidationsLagging
        expr: max(catalog_cache_invalidation_lag_seconds{job="catalog"}) > 1
        for: 30s
        labels:
          severity: warning
        annotations:
          summary: Invalidations are {{ $value | humanizeDuration }} behind.
          runbook: docs/runbook.md#invalidationslagging

      - alert: SalesStopped
        expr: min(catalog_newest_sale_age_seconds{job="catalog"}) > 3600
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: No sale has arrived for over an hour.
          runbook: docs/runbook.md#salesstopped

      # Without scrapes, all the alerts above are silent.
      - alert: PodsNotScraped
        expr: count(up{job="catalog"} == 0) or count(absent(up{job="catalog"}))
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: Prometheus cannot scrape some of the pods, or finds none.
          runbook: docs/runbook.md#podsnotscraped
