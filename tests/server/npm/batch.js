// Sends four operations at once through Apollo's BatchHttpLink, and prints their results.
import { ApolloClient, gql, InMemoryCache } from "@apollo/client";
import { BatchHttpLink } from "@apollo/client/link/batch-http";

const [uri, key] = process.argv.slice(2);
let requests = 0;
const link = new BatchHttpLink({
  uri,
  headers: { Authorization: `Bearer ${key}` },
  batchInterval: 200,
  fetch: (...given) => (requests++, fetch(...given)),
});
const client = new ApolloClient({ link, cache: new InMemoryCache() });
const query = (query) => client.query({ query, fetchPolicy: "no-cache" }).then(({ data }) => data);

const [count, kind, refusal, recorded] = await Promise.all([
  query(gql`query Count { activity { metrics { count } } }`),
  query(gql`{ __typename }`),
  query(gql`{ nothing }`).catch((error) => error.errors[0].extensions.code),
  client.mutate({
    mutation: gql`mutation { recordTransactions(transactions: [{id: "a", occurredAt: "2024-01-01T00:00:00Z", amount: 5}]) { state } }`,
  }),
]);

console.log(
  JSON.stringify({
    requests,
    results: [count.activity.metrics.count, kind.__typename, refusal, recorded.data.recordTransactions[0].state],
  }),
);
