// A message is { text, revise }. It shows its text at once. After that, revise(view) gives the words
// that are true of each new view, or "" to end the message.
import { currentUser } from "./login.js";
import { $, setText } from "./page.js";

export const lasting = (text, isTrue) => ({ text, revise: (view) => (isTrue(view) ? text : "") });
export const silence = lasting("", () => false);

let current = silence;
let shownAt = 0;

export function show(message) {
  current = message;
  shownAt = performance.now();
  setText($("message"), message.text);
}

// report runs an action, and shows its message unless the login has changed meanwhile.
export async function report(user, action) {
  const message = await action(user);
  if (message && user === currentUser()) show(message);
}

// A view that was asked for before the message appeared may lack the very thing that it reports.
export function reviseMessage(view, askedAt) {
  if (askedAt < shownAt) return;
  const text = current.revise(view);
  if (!text) current = silence;
  setText($("message"), text);
}
