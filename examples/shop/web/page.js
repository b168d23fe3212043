// The same page serves both sales. Relative paths reach the routes of the one that it shows.
export const HAS_LINE = location.pathname.startsWith("/line/");
export const OTHER_PAGE = HAS_LINE ? "/" : "/line/";

export const $ = (id) => document.getElementById(id);
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// setText leaves equal text alone, or a screen reader would announce it at every poll.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// timeUntil counts from the sale's clock, which is Redis's and decides, and not from this device's.
export function timeUntil(time, sale) {
  const seconds = Math.max(0, Math.ceil((Date.parse(time) - Date.parse(sale.now)) / 1000));
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
}

const BURST_MS = 1000;
let lastTap = { at: -Infinity };

// Taps in quick succession on one spot are all meant for the button that got the first, whatever has
// since scrolled or slid under the finger.
function isStray(event, button) {
  if (event.detail === 0) return false; // the keyboard
  const { clientX: x, clientY: y, timeStamp: at } = event;
  const inBurst = at - lastTap.at < BURST_MS && Math.hypot(x - lastTap.x, y - lastTap.y) < 24;
  lastTap = { x, y, at, button: inBurst ? lastTap.button : button };
  return lastTap.button !== button;
}

// A button is only marked as disabled, since really disabling it would drop the focus.
export const enable = (button, enabled) => (button.ariaDisabled = String(!enabled));

export function onPress(button, action) {
  button.addEventListener("click", (event) => {
    if (!isStray(event, button) && !button.closest('[aria-disabled="true"]')) action();
  });
}

// whileDisabled disables a button, or all those in a group, until the work is done.
export function whileDisabled(element, work) {
  enable(element, false);
  return work.finally(() => enable(element, true));
}
