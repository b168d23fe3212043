// What the buyer can do. Each action returns the message that reports it.
import { api, Refusal } from "./api.js";
import { remember } from "./memory.js";
import { lasting, show, silence } from "./message.js";
import { sleep } from "./page.js";
import { chosenSize } from "./sale.js";
import { heldOrder, holdsUnit, isExtended, phaseOf, stateOf, unitsLeft } from "./view.js";

const BUY_ATTEMPTS = 5;
const REFUSAL_MS = 8000;

let newestKey = "";

// buy makes one key for the click and sends it with every attempt, so a lost answer can neither
// cost the buyer their order nor make a second one. No click waits for an earlier one, which may be
// on its way to "not open yet". The newest takes over, and the others report nothing.
export async function buy(user, size) {
  const key = (newestKey = crypto.getRandomValues(new Uint32Array(4)).join("-"));
  const message = await sendPurchase(user, size, key);
  return key === newestKey ? message : null;
}

async function sendPurchase(user, size, key) {
  for (let attempt = 1; attempt <= BUY_ATTEMPTS && key === newestKey; attempt++) {
    try {
      await api("POST", `api/orders?size=${size}`, { user, headers: { "Idempotency-Key": key, "X-Attempt": attempt } });
      return lasting("You have one.", heldOrder);
    } catch (error) {
      if (error instanceof Refusal) return refusedPurchase(error, user, size);
      if (key === newestKey) show(lasting("No clear answer yet. Asking again…", () => true));
      await sleep(1000 + Math.random() * 500);
    }
  }
  const revise = (view) => {
    if (heldOrder(view)) return "You have one.";
    return view.orders.some((order) => order.idempotency_key === key) ? "" : "Your purchase has not reached the shop. You can try again.";
  };
  return { text: "The shop is not answering, so your purchase may or may not have gone through.", revise };
}

// The stock is checked before the buyer's limit, so even the last unit's holder is told "Sold out".
async function refusedPurchase(refusal, user, size) {
  const orders = await api("GET", "api/orders", { user }).catch(() => []);
  if (orders.some(holdsUnit)) return lasting("You have one, and that is the limit.", heldOrder);
  if (refusal.code === "quota_exceeded") return lasting(refusal.message, (view) => size === chosenSize() && !unitsLeft(size, view));
  return refused(refusal);
}

export function join(user) {
  remember(`left:${user}`, "");
  return changePlace("POST", user);
}

export function leave(user) {
  remember(`left:${user}`, "yes"); // so that the missing place is not reported as lost
  return changePlace("DELETE", user);
}

// The page always shows the place, so only a failure needs a message.
function changePlace(method, user) {
  return api(method, "api/place", { user }).then(
    () => silence,
    (error) => failed(error, "request", () => ""),
  );
}

const PAYMENT_OUTCOMES = {
  confirmed: "Payment received.",
  payment_returned: "Your payment came too late, and has been returned.",
  pending: "Your payment has not reached the shop. You can pay again.",
  expired: "Your payment has not reached the shop.",
  gone: "The shop is back with another sale, and no longer has that order.",
};

export async function pay(user, orderID) {
  const revise = (view) => PAYMENT_OUTCOMES[stateOf(orderID, view)] ?? "";
  try {
    await api("POST", `/demo/pay/${orderID}`, { user });
    const order = await api("GET", `api/orders/${orderID}`, { user });
    const state = order.state === "confirmed" ? "confirmed" : "payment_returned";
    return lasting(PAYMENT_OUTCOMES[state], (view) => stateOf(orderID, view) === state);
  } catch (error) {
    return failed(error, "payment", revise);
  }
}

export async function extend(user, orderID) {
  const granted = "You have more time to pay.";
  const revise = (view) => {
    const order = view.orders.find((order) => order.id === orderID && order.state === "pending");
    if (!order) return "";
    return isExtended(order, view) ? granted : "You have no extra time yet. You can ask again.";
  };
  try {
    await api("POST", `api/orders/${orderID}/extend`, { user });
    return { text: granted, revise };
  } catch (error) {
    return failed(error, "request for more time", revise);
  }
}

const CANCEL_OUTCOMES = {
  cancelled: "Order cancelled.",
  pending: "Your order is not cancelled. You can try again.",
};

export async function cancel(user, orderID) {
  const revise = (view) => (view.orders.at(-1)?.id === orderID && CANCEL_OUTCOMES[stateOf(orderID, view)]) || "";
  try {
    await api("POST", `api/orders/${orderID}/cancel`, { user });
    return { text: CANCEL_OUTCOMES.cancelled, revise };
  } catch (error) {
    return failed(error, "cancellation", revise);
  }
}

// failed leaves an unanswered request to be settled by the first view that gets through.
function failed(error, what, revise) {
  if (error instanceof Refusal) return refused(error);
  return { text: `No answer, so your ${what} may or may not have gone through. This page will say once the shop is back.`, revise };
}

// For each refusal that depends on the sale or the buyer's orders: whether it would still be given.
const STILL_REFUSED = {
  out_of_stock: (view) => view.sale.remaining <= 0,
  not_started: (view) => phaseOf(view.sale) === "not_started",
  paused: (view) => phaseOf(view.sale) === "paused",
  ended: (view) => phaseOf(view.sale) === "ended",
  duplicate_order: heldOrder,
};

function refused({ code, message }) {
  const endsAt = performance.now() + REFUSAL_MS;
  return lasting(message, STILL_REFUSED[code] ?? (() => performance.now() < endsAt));
}
