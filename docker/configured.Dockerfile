# Compose's nginx, Prometheus and Grafana, each with its settings copied in. A mount would keep the
# checkout's owner, modes and SELinux label, any of which can close it to the server's user.

FROM nginx:1.28.3-alpine AS nginx
COPY nginx.conf /etc/nginx/nginx.conf
RUN ln -s /dev/stdout /etc/nginx/refusals.log

FROM prom/prometheus:v3.5.5 AS prometheus
COPY --chown=65534 prometheus/prometheus.yml prometheus/alerts.yml /etc/prometheus/

FROM grafana/grafana:12.3.8 AS grafana
COPY --chown=472 grafana/provisioning/dashboards/catalog.yml /etc/grafana/provisioning/dashboards/
COPY --chown=472 grafana/provisioning/datasources/prometheus.yml /etc/grafana/provisioning/datasources/
COPY --chown=472 grafana/dashboards/catalog.json /etc/grafana/dashboards/
