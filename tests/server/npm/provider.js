// A real OpenID Connect provider on loopback, for the Python tests and the browser tests. It prints its address.
// A POST to /control replaces its options: those that are left out return to USUAL.
import { generateKeyPairSync } from "node:crypto";
import { createServer } from "node:http";
import { json, text } from "node:stream/consumers";
import Provider from "oidc-provider";

const USUAL = {
  keys: ["first"], // The ids of the published keys. The first one signs.
  people: {}, // Each login's claims. The login `service` gives those of a client's own tokens.
  redirectUri: "http://127.0.0.1/signed-in",
  seconds: 600, // How long a token lasts.
  refreshTokens: true,
  down: false,
};
const FORM = `<!doctype html><title>Provider</title>
  <form method="post"><label>Login <input name="login"></label> <button>Continue</button>
  <button name="cancel" value="yes">Cancel</button></form>`;

const keys = new Map();
function key(kid) {
  if (!keys.has(kid)) keys.set(kid, generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey);
  return { ...keys.get(kid).export({ format: "jwk" }), kid };
}

let options = USUAL;
let provider;

function build(issuer) {
  const client = { redirect_uris: [options.redirectUri], grant_types: ["authorization_code", "refresh_token"] };
  const seconds = () => options.seconds;
  return new Provider(issuer, {
    clients: [
      { ...client, client_id: "console", client_secret: "a secret: with + signs" },
      { ...client, client_id: "public", token_endpoint_auth_method: "none" },
      { client_id: "service", client_secret: "s", grant_types: ["client_credentials"], response_types: [] },
    ],
    jwks: { keys: options.keys.map(key) },
    cookies: { keys: ["only for tests"] },
    claims: { email: ["email", "email_verified"], profile: ["groups", "account"] },
    findAccount: (_, sub) => options.people[sub] && { accountId: sub, claims: () => ({ sub, ...options.people[sub] }) },
    extraTokenClaims: () => options.people.service,
    issueRefreshToken: () => options.refreshTokens,
    rotateRefreshToken: true,
    pkce: { required: () => true },
    ttl: { IdToken: seconds, AccessToken: 600, ClientCredentials: seconds, RefreshToken: 600, Grant: 600, Interaction: 600, Session: 600 },
    features: {
      devInteractions: { enabled: false },
      clientCredentials: { enabled: true },
      revocation: { enabled: true },
      resourceIndicators: { getResourceServerInfo: () => ({ scope: "", accessTokenFormat: "jwt" }) },
    },
    renderError(context, { error }) {
      context.body = error;
    },
  });
}

async function interact(request, response) {
  if (request.method === "GET") return response.setHeader("Content-Type", "text/html").end(FORM);
  const form = new URLSearchParams(await text(request));
  if (form.has("cancel")) return provider.interactionFinished(request, response, { error: "access_denied" });
  const { params } = await provider.interactionDetails(request, response);
  const accountId = form.get("login");
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
}

async function control(request, response) {
  const before = options;
  options = { ...USUAL, ...(await json(request)) };
  if (`${options.keys} ${options.redirectUri}` !== `${before.keys} ${before.redirectUri}`) {
    provider = build(provider.issuer);
  }
  response.end();
}

const server = createServer((request, response) => {
  if (request.url === "/control") return control(request, response);
  if (options.down) return request.socket.destroy();
  return request.url.startsWith("/interaction") ? interact(request, response) : provider.callback()(request, response);
}).listen(0, "127.0.0.1", () => {
  provider = build(`http://127.0.0.1:${server.address().port}`);
  console.log(provider.issuer);
});
