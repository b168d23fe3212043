// The card "Behind the counter". A real shop has no such thing.
import { api, Refusal } from "./api.js";
import { currentUser } from "./login.js";
import { $, onPress, setText, whileDisabled } from "./page.js";

const CROWD_TIMEOUT_MS = 60_000;

export function setUpDemo() {
  const offer = (id, meanwhile, action) => onPress($(id), () => whileDisabled($(id), report(meanwhile, action())));
  offer("crowd", "Here they come…", () => unleash("demo/crowd"));
  offer("bots", "Bots are trying to buy, until the line moves…", () => unleash("demo/bots"));
  offer("neighbours", "", () => api("POST", "demo/neighbours").then(() => "The sale is open. They will never pay, so their holds will expire."));
  offer("late", "", () => api("POST", "demo/late-payment", { user: currentUser() }).then(() => "Your expired order shows what came of it."));
  offer("forget", "", forget);
}

// report replaces whatever the last button had to say.
async function report(meanwhile, result) {
  $("recovery").hidden = true;
  setText($("crowd-result"), meanwhile);
  setText($("crowd-result"), await result.catch((error) => (error instanceof Refusal ? error.message : "The shop did not say how that went.")));
}

async function forget() {
  await api("POST", "/demo/forget");
  $("noticed").hidden = $("resumed").hidden = true;
  $("recovery").hidden = false;
  return "";
}

async function unleash(path) {
  const { ok = 0, ...refusals } = await api("POST", path, { timeoutMs: CROWD_TIMEOUT_MS });
  const reasons = Object.entries(refusals).map(([code, count]) => `${count} ${code.replaceAll("_", " ")}`);
  return `${[`${ok} won`, ...reasons].join(", ")} in the last crowd.`;
}

export const refreshDemo = () => Promise.all([refreshQueue(), refreshRecovery()]);

async function refreshQueue() {
  const queue = await api("GET", "/demo/queue");
  for (const name of ["queued", "saved", "parked"]) $(name).textContent = queue[name].toLocaleString("en");
}

async function refreshRecovery() {
  const progress = await api("GET", "demo/recovery");
  $("forget").hidden = !progress.can_forget;
  for (const step of ["noticed", "resumed"]) $(step).hidden = !progress[step];
  setText($("restored"), `${progress.restored.toLocaleString("en")} ${progress.restored === 1 ? "order" : "orders"}`);
}
