// Wires the page together, and keeps it up to date. Everything shown follows from the latest view.
import { buy, join, leave } from "./actions.js";
import { Stopped } from "./api.js";
import { refreshDemo, setUpDemo } from "./demo.js";
import { refreshEntrants, showLine } from "./line.js";
import { currentUser, setUpLogin } from "./login.js";
import { report, reviseMessage, show, silence } from "./message.js";
import { showDue, showTrouble } from "./notices.js";
import { showOrders } from "./orders.js";
import { $, HAS_LINE, onPress, sleep } from "./page.js";
import { chosenSize, showSale, showSizes, showStopped } from "./sale.js";
import { aged, fetchView } from "./view.js";

const POLL_MS = 400;
const HIDDEN_POLL_MS = 2000;
const DRAW_MS = 250;

let latest = null;
let latestAskedAt = 0;
let stopped = false;

async function refresh() {
  const askedAt = performance.now();
  const view = await fetchView(currentUser());
  if (askedAt < latestAskedAt || view.user !== currentUser()) return; // overtaken on its way
  [latest, latestAskedAt] = [view, askedAt];
  reviseMessage(view, askedAt);
  draw();
}

function draw() {
  if (stopped) showStopped();
  if (!latest) return;
  const view = aged(latest);
  if (!stopped) showSale(view.sale);
  if (HAS_LINE) showLine(view);
  else showSizes(view);
  showDue(view);
  showOrders(view);
}

function onPressAsUser(button, action) {
  onPress(button, async () => {
    if (!currentUser()) return $("user").focus(); // the reason stands beside it
    await report(currentUser(), action);
    refresh().catch(() => {}); // the poll reports a shop that does not answer
  });
}

document.body.className = HAS_LINE ? "line" : "first";
document.querySelector(`nav [href="${HAS_LINE ? "/line/" : "/"}"]`).ariaCurrent = "page";
setUpLogin(() => show(silence));
setUpDemo();
onPressAsUser($("buy"), (user) => buy(user, chosenSize()));
onPressAsUser($("join"), join);
onPressAsUser($("leave"), leave);
setInterval(draw, DRAW_MS);

// Each poll waits for the one before, so a slow shop is not asked ever more often. A hidden tab
// polls too, since its buyer's turn may come.
for (;;) {
  const results = await Promise.allSettled(document.hidden ? [refresh()] : [refresh(), refreshEntrants(), refreshDemo()]);
  const errors = results.filter((result) => result.status === "rejected").map((result) => result.reason);
  stopped = errors.some((error) => error instanceof Stopped);
  showTrouble({ stopped, offline: errors.some((error) => !(error instanceof Stopped)) });
  await sleep(document.hidden ? HIDDEN_POLL_MS : POLL_MS);
}
