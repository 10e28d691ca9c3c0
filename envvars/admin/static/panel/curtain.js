// Hides the page until its modules have run. Before that a click would be lost, typed text would be
// written over, and a form that should ask first would go straight out. This is no module, since a
// browser shows the page without waiting for those. The event comes even if one fails to load.

document.documentElement.style.visibility = "hidden";

document.addEventListener("DOMContentLoaded", () => {
  document.documentElement.style.visibility = "";
  // A browser passes over a hidden field.
  document.querySelector("[autofocus]")?.focus();
});
