import { recall, remember } from "./memory.js";
import { $, setText } from "./page.js";

const MAX_NAME_BYTES = 128; // the library's limit for a user ID

const typedName = () => $("user").value.toWellFormed().trim();

export function nameProblem() {
  if (!typedName()) return "Enter a name in the stand-in login.";
  if (new TextEncoder().encode(typedName()).length > MAX_NAME_BYTES) return "That name is too long. Enter a shorter one.";
  return "";
}

// currentUser is "" while the name is not usable.
export const currentUser = () => (nameProblem() ? "" : typedName());

// Each tab keeps its own name, so that two can be rivals. A new tab starts with the latest.
export function setUpLogin(onChange) {
  $("user").value = recall("user", "sessionStorage") ?? recall("user") ?? $("user").value;
  $("user").addEventListener("input", () => {
    keepName();
    onChange();
  });
  keepName();
}

function keepName() {
  setText($("name-problem"), nameProblem());
  $("user").ariaInvalid = String(nameProblem() !== "");
  remember("user", typedName(), "sessionStorage");
  remember("user", typedName());
}
