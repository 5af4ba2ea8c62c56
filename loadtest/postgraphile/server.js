// PostGraphile as its documentation sets it up for production, over the schema `peer`.
import cluster from "node:cluster";
import { createServer } from "node:http";
import { postgraphile } from "postgraphile";
import { makePgService } from "postgraphile/adaptors/pg";
import { grafserv } from "postgraphile/grafserv/node";
import { PostGraphileAmberPreset } from "postgraphile/presets/amber";

const { PEER_DATABASE_URL, PEER_PORT, PEER_WORKERS, PEER_POOL } = process.env;
const workers = Number(PEER_WORKERS);

if (workers > 1 && cluster.isPrimary) {
  for (let started = 0; started < workers; started++) cluster.fork();
} else {
  const service = makePgService({
    connectionString: PEER_DATABASE_URL,
    poolConfig: { max: Number(PEER_POOL), idleTimeoutMillis: 0 },
    schemas: ["peer"],
    pubsub: false,
  });
  const preset = {
    extends: [PostGraphileAmberPreset],
    pgServices: [service],
    // A plain list, which is less work than a connection.
    schema: { defaultBehavior: "+list" },
    grafserv: { graphiql: false, watch: false, websockets: false },
  };
  const server = createServer();
  await postgraphile(preset).createServ(grafserv).addTo(server);
  server.listen(Number(PEER_PORT), "127.0.0.1");
}
