// The editor's rows as a whole. An edited row stays on the page whatever the filter or the page
// number: where the list has no place for it, it is pinned above. Nothing is kept anywhere else.

import { Variable } from "./variable.js";

const pinned = document.getElementById("pinned");
const listing = document.getElementById("listing");
let baseRevision = Number(listing.dataset.revision);

function rowsIn(parent) {
  return [...parent.querySelectorAll(".variable:is([data-stored], .new)")].map(Variable.of);
}

export const all = () => rowsIn(document.getElementById("editor"));
export const edited = () => all().filter((row) => row.state);

export function showCount() {
  const bar = document.getElementById("draft-bar");
  if (!bar) return;
  const count = document.querySelectorAll(".variable[data-state]").length;
  bar.hidden = !count;
  bar.querySelector("strong").textContent = `${count} unpublished change${count === 1 ? "" : "s"}`;
}

export function add() {
  const row = Variable.blank();
  pinned.append(row.element);
  return row;
}

export function discard() {
  pinned.replaceChildren();
  for (const row of edited()) row.reset();
}

/** Put another page of the list in place of this one. */
export function showListing(fresh) {
  const kept = edited();
  if (!kept.length) baseRevision = Number(fresh.dataset.revision);
  const places = new Map(rowsIn(fresh).map((row) => [row.key, row.element]));
  for (const row of rowsIn(pinned)) {
    if (!row.isNew && !row.state) row.element.remove();
  }
  for (const row of kept.filter(({ isNew }) => !isNew)) {
    if (places.has(row.key)) places.get(row.key).replaceWith(row.element);
    else if (!pinned.contains(row.element)) pinned.append(row.element);
  }
  listing.replaceChildren(...fresh.childNodes);
}

/** Take in the server's reading of a pasted file. Returns how many variables it has. */
export function merge(pasted) {
  const values = JSON.parse(pasted.querySelector("script").textContent);
  const known = new Map([...rowsIn(pasted), ...all()].map((row) => [row.key, row]));
  for (const [key, value] of values) {
    const row = known.get(key) ?? add();
    row.paste(key, value);
    if (row.state && pasted.contains(row.element)) pinned.append(row.element);
  }
  return values.length;
}

/** The draft in the form of the API's change set. Throws if two rows have one key. */
export function changeSet() {
  const [rows, seen] = [edited(), new Set()];
  for (const row of rows) {
    const repeated = seen.has(row.key);
    row.show(repeated ? "Another row of the draft has this key." : "");
    if (repeated) throw new Error(`The draft has ${row.key || "an empty key"} twice. Remove one.`);
    seen.add(row.key);
  }
  const set = rows.filter((row) => row.state !== "deleted").map((row) => [row.key, row.edit()]);
  const unset = rows.filter((row) => row.state === "deleted").map((row) => row.key);
  return { set: Object.fromEntries(set), unset, base_revision: baseRevision };
}
