// What the buyer must see wherever the page is scrolled to, and whichever sale it shows.
import { $, OTHER_PAGE, setText, timeUntil } from "./page.js";
import { isPending } from "./view.js";

const TITLE = document.title;

// The title is all that shows of a tab in the background.
export function showDue(view) {
  const [here, there] = [view.orders, view.elsewhere].map((orders) => orders.find(isPending));
  const payWithin = (order) => `Pay within ${timeUntil(order.expires_at, view.sale)}`;
  $("elsewhere").hidden = !there;
  $("elsewhere").href = OTHER_PAGE;
  if (there) setText($("elsewhere-time"), payWithin(there));
  document.title = here || there ? `${payWithin(here ?? there)} · ${TITLE}` : TITLE;
}

export function showTrouble({ stopped, offline }) {
  $("stopped").hidden = !stopped;
  $("offline").hidden = !offline;
}
