// The card with the buyer's orders.
import { cancel, extend, pay } from "./actions.js";
import { report } from "./message.js";
import { $, enable, onPress, setText, timeUntil, whileDisabled } from "./page.js";
import { holdsUnit, isExtended, isPending, sizeOf, stateOf } from "./view.js";

const RECENT_ORDERS = 4;

// What each button of a row does. The template has one button of each class.
const ACTIONS = { pay, extend, cancel };

// For each state: its label, and what it means to the buyer.
const STATES = {
  pending: ["Held"],
  confirmed: ["Paid", "It is yours."],
  cancelled: ["Cancelled", "It is no longer held for you."],
  expired: ["Expired", "It was not paid in time, and is no longer held for you."],
  refunded: ["Refunded", "It is no longer yours."],
  payment_returned: ["Payment returned", "Your payment came after this order lost its unit. You have the money back."],
};

// Older orders drop off the page, unless they hold a unit or the buyer's money.
export function showOrders(view) {
  const recent = view.orders.slice(-RECENT_ORDERS);
  const shown = view.orders.filter((order) => recent.includes(order) || holdsUnit(order) || view.returned.includes(order.id));
  const focused = document.activeElement;

  setText($("owner"), view.user && `as ${view.user}`);
  $("no-orders").hidden = shown.length > 0;
  for (const row of [...$("orders").children]) {
    if (!shown.some((order) => row.id === rowID(order))) row.remove();
  }
  // Rows change in place, so that polling does not disturb the focus.
  let older = null;
  for (const order of shown) {
    const known = $(rowID(order));
    older = known ?? $("orders").insertBefore(newRow(order), older);
    fillRow(older, order, view);
    if (!known && isPending(order)) older.scrollIntoView({ block: "nearest" }); // brings Pay onto a small screen
  }
  if (focused.closest("[hidden]")) $("orders-title").focus({ preventScroll: true });
}

const rowID = (order) => `order-${order.id}`;

function newRow(order) {
  const row = $("order").content.firstElementChild.cloneNode(true);
  row.id = rowID(order);
  row.querySelector(".id").textContent = order.id;
  row.querySelector(".size").textContent = sizeOf(order);
  // The buttons wait for each other, or a cancellation could overtake a payment.
  const buttons = row.querySelector(".buttons");
  for (const [name, action] of Object.entries(ACTIONS)) {
    onPress(row.querySelector(`.${name}`), () => whileDisabled(buttons, report(order.user_id, (user) => action(user, order.id))));
  }
  return row;
}

// A spent button stays in its place, so that Cancel never slides under a finger.
function fillRow(row, order, view) {
  const state = stateOf(order.id, view);
  const [label, note = timeToPay(order, view.sale)] = STATES[state];
  row.dataset.state = state;
  setText(row.querySelector(".state"), label);
  setText(row.querySelector(".note"), note);
  row.querySelector(".buttons").hidden = state !== "pending";
  enable(row.querySelector(".extend"), !isExtended(order, view));
}

function timeToPay(order, sale) {
  if (Date.parse(sale.now) >= Date.parse(order.expires_at)) return "The time to pay is up.";
  return `Pay within ${timeUntil(order.expires_at, sale)} to keep it.`;
}
