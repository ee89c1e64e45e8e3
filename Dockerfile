FROM node:24-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build
RUN npm prune --omit=dev --ignore-scripts

FROM node:24-slim
WORKDIR /app
# The image has no Postgres of its own, so the DB* defaults apply unless DATABASE_URL is set.
ENV NODE_ENV=production DBHOST=localhost ENCAPI_DATA_DIR=/var/lib/encapi
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY package.json ./
COPY api/console/assets api/console/assets
COPY api/console/templates api/console/templates
COPY cdktf/encapi.sh cdktf/
COPY cdktf/hcl cdktf/hcl
COPY provider/launcher.sh provider/
COPY puppet/encapi-enc puppet/
COPY sources/compiler-settings.sh sources/
# A new volume that is mounted here takes this owner.
RUN install -d -o 1000 -g 1000 -m 0700 /var/lib/encapi
USER 1000:1000
EXPOSE 8000
ENTRYPOINT ["node", "dist/cli/main.js"]
CMD ["serve"]
