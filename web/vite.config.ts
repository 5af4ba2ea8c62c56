import { defineConfig } from "vite";

const api = process.env.SWIPEWATCH_URL ?? "http://127.0.0.1:8000";

export default defineConfig({
  build: {
    outDir: "../swipewatch/server/static",
    emptyOutDir: true,
    reportCompressedSize: false,
    chunkSizeWarningLimit: 5000, // GraphiQL's editor, which the console never loads.
    rolldownOptions: {
      input: ["index.html", "graphiql.html"],
      checks: { moduleLevelDirective: false }, // Libraries mark files "use client", which means nothing here.
    },
  },
  // Its `?worker` imports are for Vite to resolve, which pre-bundling would skip.
  optimizeDeps: { exclude: ["graphiql/setup-workers/vite", "@graphiql/react/setup-workers/vite"] },
  server: { proxy: { "/graphql": { target: api, ws: true }, "/export": api, "/import": api, "/auth": api } },
});
