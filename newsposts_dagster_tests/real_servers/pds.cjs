// Bluesky's reference PDS on the port given, with an in-memory DID directory and no app view.
const net = require("node:net");

// Both servers would otherwise listen on every interface.
const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function (port, ...rest) {
  return typeof port === "number" ? listen.call(this, port, "127.0.0.1", ...rest) : listen.call(this, port, ...rest);
};

const { TestNetworkNoAppView } = require("@atproto/dev-env");
const none = { bskyAppViewUrl: undefined, bskyAppViewDid: undefined, modServiceUrl: undefined, modServiceDid: undefined };
TestNetworkNoAppView.create({ pds: { port: Number(process.argv[2]), rateLimitsEnabled: true, ...none } });
