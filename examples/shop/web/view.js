// The view is all that the page knows of the shop:
//   sale, sizes   the sale's status, and the units left of each size
//   user, orders  the buyer, and their orders, oldest first
//   elsewhere     the buyer's orders in the other sale
//   place         where the buyer stands in line, or null
//   returned      the IDs of those orders whose payment has gone back
import { api } from "./api.js";
import { HAS_LINE, OTHER_PAGE } from "./page.js";

export const isPending = (order) => order.state === "pending";
export const holdsUnit = (order) => isPending(order) || order.state === "confirmed";
export const heldOrder = (view) => view.orders.find(holdsUnit);
export const isWaiting = (view) => view.place !== null && !view.place.order_id;
export const sizeOf = (order) => order.quotas?.[0].name ?? "";

export const unitsLeft = (size, view) => Math.max(0, Math.min(view.sizes[size], view.sale.remaining));

export const isExtended = (order, view) => Date.parse(order.expires_at) - Date.parse(order.created_at) >= (2 * view.sale.pay_within_ns) / 1e6;

// stateOf adds two states to the library's.
export function stateOf(orderID, view) {
  if (view.returned.includes(orderID)) return "payment_returned";
  return view.orders.find((order) => order.id === orderID)?.state ?? "gone";
}

export function phaseOf({ paused, now, starts_at, ends_at }) {
  if (paused) return "paused";
  if (Date.parse(now) < Date.parse(starts_at)) return "not_started";
  return Date.parse(now) >= Date.parse(ends_at) ? "ended" : "open";
}

export async function fetchView(user) {
  const [sale, orders, elsewhere, place] = await Promise.all([
    api("GET", "api/sale"),
    user ? api("GET", "api/orders", { user }) : [],
    user ? api("GET", `${OTHER_PAGE}api/orders`, { user }).catch(() => []) : [], // its trouble is not this sale's
    user && HAS_LINE ? api("GET", "api/place", { user }) : null,
  ]);
  const receivedAt = Date.now();
  // IDs stay strings, or become BigInts: they are too big for a Number.
  orders.sort((a, b) => (BigInt(a.id) < BigInt(b.id) ? -1 : 1));
  const returned = orders.some((order) => order.state === "cancelled") ? await api("GET", "demo/refunds", { user }) : [];
  const sizes = Object.fromEntries((sale.quotas ?? []).map(({ name, max, units }) => [name, (max ?? 0) - (units ?? 0)]));
  return { sale, sizes, user, orders, elsewhere, place, returned, receivedAt };
}

// aged moves a view's clock on, so that countdowns keep running while the shop is silent.
export function aged(view) {
  const now = new Date(Date.parse(view.sale.now) + Date.now() - view.receivedAt).toISOString();
  return { ...view, sale: { ...view.sale, now } };
}
