// The variables page: its buttons, its filter, and its talk with the server.

import * as draft from "./draft.js";
import { failure, part, request } from "./fragments.js";
import { confirmed, on } from "./panel.js";
import { Variable } from "./variable.js";

const FILTER_PAUSE_MS = 150;

const notices = document.getElementById("notices");
const reviewDialog = document.getElementById("review-dialog");
const pasteDialog = document.getElementById("paste");
let leaving = false;

function post(url, fields, body = new FormData()) {
  for (const [name, value] of Object.entries(fields)) body.set(name, value);
  body.set("csrfmiddlewaretoken", csrfToken());
  return request(url, { method: "POST", body });
}

// From the cookie, which stays right if the operator has had to log in again in another tab.
function csrfToken() {
  const name = `${document.getElementById("editor").dataset.csrfCookie}=`;
  const cookie = document.cookie.split("; ").find((pair) => pair.startsWith(name));
  return cookie?.slice(name.length) ?? "";
}

function banner(text, tone) {
  const element = document.createElement("div");
  return Object.assign(element, { className: `banner ${tone}`, textContent: text });
}

/** Do `work`, and show any failure where the operator is looking. The draft is never lost. */
async function attempt(work) {
  try {
    await work();
  } catch (error) {
    const place = document.querySelector("dialog[open] .card-body") ?? notices;
    place.querySelector(".banner.danger")?.remove();
    place.prepend(banner(error.message, "danger"));
    place.firstChild.role = "alert";
    place.firstChild.scrollIntoView({ block: "nearest" });
  }
  draft.showCount();
}

function showReview(answer) {
  if (answer.location) {
    leaving = true;
    location.assign(answer.location);
    return;
  }
  const form = part(answer, "review");
  const refused = [...form.querySelectorAll("[data-refused]")];
  const causes = new Map(refused.map((item) => [item.dataset.refused, item.lastChild.textContent]));
  for (const row of draft.edited()) row.show(causes.get(row.key));
  reviewDialog.replaceChildren(form);
  if (!reviewDialog.open) reviewDialog.showModal();
  const first = form.querySelector("[aria-invalid], [name=reason][type=text], [data-close]");
  // The warnings and the top of a long diff come first.
  first.focus({ preventScroll: true });
  reviewDialog.scrollTop = 0;
}

const actions = {
  add() {
    draft.add().field("key").focus();
  },
  delete(button) {
    const row = Variable.of(button);
    if (row.isNew) row.element.remove();
    else row.markDeleted();
    document.querySelector("[data-act=add]").focus({ preventScroll: true });
    row.element.querySelector("[data-act=reset]")?.focus();
  },
  reset(button) {
    Variable.of(button).reset();
    Variable.of(button).field("value").focus();
  },
  options(button) {
    Variable.of(button).toggleOptions();
  },
  async reveal(button) {
    const row = Variable.of(button);
    if (button.ariaPressed === "true") return row.reveal(null);
    const answer = await post("reveal/", { key: row.key });
    if (!answer.ok) throw failure(answer);
    row.reveal(answer.data);
  },
  async discard() {
    if (await confirmed("Discard your unpublished changes?", "Discard")) draft.discard();
  },
  "open-paste"() {
    pasteDialog.querySelector(".banner")?.remove();
    pasteDialog.showModal();
  },
  async paste() {
    const text = pasteDialog.querySelector("textarea");
    const pasted = part(await post("paste/", { text: text.value }), "pasted");
    const count = draft.merge(pasted);
    const summary = banner(`Read ${count} variable${count === 1 ? "" : "s"}.`, "info");
    notices.replaceChildren(summary, ...pasted.querySelectorAll(".banner"));
    text.value = "";
    pasteDialog.close();
  },
  async review() {
    if (!draft.edited().length || reviewDialog.open) return;
    notices.replaceChildren();
    const reason = reviewDialog.querySelector("[name=reason]")?.value ?? "";
    showReview(await post("draft/", { draft: JSON.stringify({ ...draft.changeSet(), reason }) }));
  },
};

on("click", "[data-act]", (button) => attempt(() => actions[button.dataset.act](button)));

on("input", ".variable", (element) => {
  Variable.of(element).show();
  draft.showCount();
});

on("keydown", "#editor", (_, event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) attempt(actions.review);
});

on("submit", "#review", async (form, event) => {
  event.preventDefault();
  const body = new FormData(form, event.submitter);
  await attempt(async () => showReview(await post(form.action, {}, body)));
  if (!leaving) form.ariaBusy = null;
});

let wanted = null;

async function load(url) {
  wanted = url;
  const fresh = part(await request(url), "listing");
  // A slow answer must not replace a later one.
  if (wanted !== url) return;
  draft.showListing(document.adoptNode(fresh));
  history.replaceState(null, "", url);
}

on("click", "#listing .pagination a", (link, event) => {
  event.preventDefault();
  attempt(async () => {
    await load(link.href);
    document.querySelector("#listing .variable :is(textarea, a)")?.focus({ preventScroll: true });
    document.getElementById("editor").scrollIntoView();
  });
});

let pause = null;

on("input", "#filter", ({ value }) => {
  clearTimeout(pause);
  const url = value ? `?${new URLSearchParams({ q: value })}` : location.pathname;
  pause = setTimeout(() => attempt(() => load(url)), FILTER_PAUSE_MS);
});

addEventListener("beforeunload", (event) => {
  if (!leaving && draft.edited().length) event.preventDefault();
});

// Making each row's Variable fills its value in.
draft.all();
