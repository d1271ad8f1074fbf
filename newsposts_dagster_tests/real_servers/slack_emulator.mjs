// Starts the Slack emulator. Arguments: the package's folder, a port, and its seed as JSON.
import { Server } from "node:http";
import { pathToFileURL } from "node:url";

const [folder, port, seed] = process.argv.slice(2);

// The package has no setting for its address, and would listen on every interface.
const listen = Server.prototype.listen;
Server.prototype.listen = function (number) {
  return listen.call(this, number, "127.0.0.1");
};

const { createEmulator } = await import(pathToFileURL(`${folder}/dist/api.js`));
await createEmulator({ service: "slack", port: Number(port), baseUrl: `http://127.0.0.1:${port}`, seed: JSON.parse(seed) });
