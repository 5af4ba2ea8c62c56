import { Frame } from "../../ui/Panel";

const IDEAS = {
  "Card testing": 'count(by=card, over="10m", where=billing_amount < 5) >= 3',
  "Far above the card's usual": 'billing_amount > 3 * mean(billing_amount, by=card, over="30d", prior=True)',
  "Many merchants at once": 'distinct(merchant, by=card, over="1h") >= 4',
  "A merchant with known fraud": 'fraud_count(by=merchant, over="30d") >= 3',
  "A large first payment": 'billing_amount > 500 and count(by=[account, merchant], over="30d") == 1',
  "A daily limit": 'sum(billing_net_amount, by=card, over="24h") > 700',
  "No exchange rate, so no limit holds": "billing_amount is None",
  "Many cards on one device": 'distinct(card, by=device, over="24h") >= 3',
  "Impossible travel": "travel_kmh(by=card) > 900",
  "A new country within the hour": 'previous(country, by=card, over="1h") != country',
  "Still trying after two blocks": 'count(by=card, over="1h", where=outcome == "BLOCK") >= 2',
  "Gambling at night": 'mcc in [7995, "7800-7802"] and hour("America/New_York") < 6',
  "Over the account's own limit": 'sum(billing_net_amount, by=account, over="24h") > account.daily_limit',
};

export function Ideas({ onPick }: { onPick(condition: string): void }) {
  return (
    <Frame title="Start from an example">
      <ul className="ideas">
        {Object.entries(IDEAS).map(([name, condition]) => (
          <li key={name}>
            <button type="button" onClick={() => onPick(condition)}>
              {name}
              <code className="muted">{condition}</code>
            </button>
          </li>
        ))}
      </ul>
    </Frame>
  );
}
