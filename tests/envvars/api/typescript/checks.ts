// What a frontend does after the example in docs/api.md, and what the compiler must refuse.
import { api, shop } from "./example.js";

const changes = "/api/v1/applications/{app_id}/changes/";

export function mistakes() {
  // @ts-expect-error A value is a string.
  api.POST(changes, { params: shop, body: { set: { PORT: { value: 80 } } } });
  // @ts-expect-error There is no such role.
  api.POST("/api/v1/applications/{app_id}/members/", { params: shop, body: { username: "a", role: "admin" } });
}

const rights = await api.GET("/api/v1/me/applications/");
const stale = await api.POST(changes, { params: shop, body: { unset: ["PORT"], base_revision: 0 } });
const preview = await api.POST(changes, {
  params: shop,
  body: { set: { PORT: { description: "Listens here" } }, dry_run: true },
});
const exported = await api.GET("/api/v1/applications/{app_id}/export/", { params: shop });
const port = typeof exported.data === "object" && exported.data["PORT"]?.trim();
await api.POST("/api/v1/logout/");

console.log(
  JSON.stringify({
    mayWrite: rights.data?.results[0]?.permissions.includes("write"),
    conflict: stale.error?.conflicts?.[0]?.actor,
    description: preview.data?.changes[0]?.flags["description"]?.after,
    port,
    afterLogout: (await api.GET("/api/v1/me/")).error?.code,
  }),
);
