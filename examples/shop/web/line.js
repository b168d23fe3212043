// What only the second sale shows: the buyer's place, and the draw.
import { api } from "./api.js";
import { recall, remember } from "./memory.js";
import { $, enable, setText } from "./page.js";
import { heldOrder, isWaiting, phaseOf } from "./view.js";

export function showLine(view) {
  const ended = phaseOf(view.sale) === "ended";
  setText($("place"), describePlace(view, ended, hasLostPlace(view)));
  enable($("join"), !ended && !view.place && !heldOrder(view));
  enable($("leave"), !ended && isWaiting(view));
  setText($("waiting"), (view.sale.waiting ?? 0).toLocaleString("en"));
  showSeed(view.sale);
}

// While the buyer waits, the browser keeps the ID of their newest order. A wait ends in a newer one,
// or by leaving. Any other end is a loss.
function hasLostPlace(view) {
  const name = `waited:${view.user}`;
  const newest = view.orders.at(-1)?.id ?? "0";
  if (isWaiting(view)) remember(name, newest);
  else if (recall(name) && BigInt(newest) > BigInt(recall(name))) remember(name, "");
  return !view.place && recall(name) && !recall(`left:${view.user}`);
}

function describePlace(view, ended, lost) {
  const { place, sale } = view;
  if (heldOrder(view)?.state === "confirmed") return "You have yours.";
  if (heldOrder(view) || place?.order_id) return "Your turn has come. Your order is below.";
  if (ended) return place ? "The sale ended before your turn came." : "The sale has ended.";
  if (place?.position) return place.position === 1 ? "You are next in line." : `You are number ${place.position.toLocaleString("en")} in line.`;
  if (place) return "You are in the draw. Your place shows at the opening.";
  if (lost) return "Your place is gone: the shop no longer has it. You can join again.";
  if (view.orders.at(-1)?.state === "expired") return "Your turn came, but was not paid in time. You can join again.";
  return sale.draw_seed ? "The draw is over. You can still join, at the back." : "Join before the opening, and a draw decides your place.";
}

// The hash proves that the seed was not swapped only if somebody keeps the one that they saw first.
function showSeed({ id, draw_hash, draw_seed }) {
  if (!recall(`hash:${id}`)) remember(`hash:${id}`, draw_hash);
  $("new-seed").hidden = recall(`hash:${id}`) === draw_hash;
  setText($("first-hash"), recall(`hash:${id}`));
  setText($("draw-hash"), draw_hash);
  setText($("draw-seed"), draw_seed ?? "Secret until the opening.");
}

export async function refreshEntrants() {
  if (!$("draw").open) return;
  const entrants = await api("GET", "api/draw");
  const lines = entrants.map(({ lot, name }) => (lot ? `${lot} ${name}` : name));
  setText($("entrants"), lines.join("\n") || "Nobody yet.");
}
