// Asking the server for a part of a page.

/** The answer, with its HTML parsed as `page`. Throws an Error that is fit to show. */
export async function request(url, options = {}) {
  const headers = { "X-Fragment": "1", ...options.headers };
  const response = await fetch(url, { ...options, headers }).catch(() => {
    throw new Error("The server did not answer. Try again in a moment.");
  });
  if (response.redirected) {
    throw new Error("Your login has ended. Log in again in another tab, then try again here.");
  }
  const text = await response.text();
  const type = response.headers.get("Content-Type") ?? "";
  return {
    ok: response.ok,
    status: response.status,
    location: response.headers.get("X-Location"),
    data: type.includes("json") ? JSON.parse(text) : null,
    page: new DOMParser().parseFromString(type.includes("html") ? text : "", "text/html"),
  };
}

/** The element of that id in an answer, or else an Error with the server's own words. */
export function part(answer, id) {
  const element = answer.page.getElementById(id);
  if (!element) throw failure(answer);
  return element;
}

export function failure(answer) {
  const said = answer.data?.detail ?? answer.page.getElementById("problem")?.textContent;
  return new Error(said ?? `The server answered ${answer.status}. Try again in a moment.`);
}
