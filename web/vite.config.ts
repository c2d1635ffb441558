import react from "@vitejs/plugin-react";
import { defaultClientConditions, defaultServerConditions, defineConfig } from "vite";

export default defineConfig({
  // Relative addresses let a proxy serve the console under any path.
  base: "./",
  plugins: [react()],
  resolve: { conditions: ["source", ...defaultClientConditions] },
  ssr: { resolve: { conditions: ["source", ...defaultServerConditions] } },
  server: { host: "127.0.0.1", proxy: { "/api": { target: `http://${process.env.ORDO_SERVER ?? "127.0.0.1:9858"}`, ws: true } } },
  build: {
    outDir: "../internal/httpapi/dist",
    emptyOutDir: true,
    target: ["chrome123", "firefox120", "safari17.5"],
    // The content security policy takes no data: address.
    assetsInlineLimit: 0,
    modulePreload: false,
    chunkSizeWarningLimit: 800,
    license: { fileName: "licenses.txt" },
    // The server revalidates by ETag, so names need no hash and a change makes a small commit.
    rolldownOptions: { output: { entryFileNames: "console.js", assetFileNames: "console[extname]" } },
  },
});
