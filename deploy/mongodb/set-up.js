// The health check of compose.yaml's MongoDB. Its first runs form the set and make the user.
db.getSiblingDB("admin").auth("root", process.env.MONGO_INITDB_ROOT_PASSWORD);
if (!db.hello().setName) {
  rs.initiate({ _id: "hyac", members: [{ _id: 0, host: "mongodb:27017" }] });
}
if (!db.hello().isWritablePrimary) quit(1);

const hyac = db.getSiblingDB("hyac_env");
if (!hyac.getUser("hyac")) {
  // A restore is made ready in a scratch database.
  const roles = ["hyac_env", "hyac_env_restore"].flatMap((name) =>
    ["readWrite", "dbAdmin"].map((role) => ({ role, db: name })),
  );
  hyac.createUser({ user: "hyac", pwd: process.env.MONGO_PASSWORD, roles });
}
