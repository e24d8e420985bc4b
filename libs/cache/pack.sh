#!/bin/sh
# Builds the package twice: as ES modules in dist, and as CommonJS in dist/cjs.
set -eu
rm -rf dist
tsc --build tsconfig.build.json
tsc --project tsconfig.cjs.json
echo '{ "type": "commonjs" }' > dist/cjs/package.json

# devalue comes only as an ES module, which Jest cannot require in its default set-up.
codecs=dist/cjs/values/codecs.js
esbuild $codecs --bundle --platform=node --external:./json.js --outfile=$codecs --allow-overwrite --log-level=warning
cp ../../node_modules/devalue/LICENSE dist/cjs/LICENSE.devalue
