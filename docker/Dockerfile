# From the repository's root: docker build --file docker/Dockerfile --tag catalog .

FROM node:24.22.3-alpine3.24 AS base
WORKDIR /app
COPY .npmrc package.json package-lock.json ./

FROM base AS dependencies
# Nest names TypeScript and Express as optional peers, which --omit=dev alone would keep.
RUN npm ci --omit=dev --omit=optional --ignore-scripts --no-audit --no-fund

FROM base AS build
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY libs/cache libs/cache
COPY apps/catalog-api apps/catalog-api
RUN npx tsc --build apps/catalog-api/tsconfig.build.json && chmod +x apps/catalog-api/dist/main.js

FROM base
COPY --from=dependencies /app/node_modules node_modules
COPY --from=build /app/libs/cache/dist libs/cache/dist
COPY --from=build /app/apps/catalog-api/dist apps/catalog-api/dist
COPY apps/catalog-api/public apps/catalog-api/public
COPY migrations migrations
COPY LICENSE docker/setup.sh ./
# COPY keeps the checkout's modes, which a strict umask closes to the user below.
RUN chmod -R a+rX apps/catalog-api/public migrations package.json setup.sh && ln -s /app/apps/catalog-api/dist/main.js /usr/local/bin/catalog

ENV NODE_ENV=production HOST=0.0.0.0
# With no limit in sight, Node lets garbage reach several times the live heap before it collects.
ENV NODE_OPTIONS=--max-old-space-size=384
# The image's "node" user, by number so that Kubernetes can tell that it is not root.
USER 1000:1000
EXPOSE 3000 9090
HEALTHCHECK --interval=5s --timeout=3s --start-period=60s \
  CMD wget -q -Y off -O /dev/null "http://127.0.0.1:${PORT:-3000}/health/ready"
ENTRYPOINT ["catalog"]
CMD ["serve"]
