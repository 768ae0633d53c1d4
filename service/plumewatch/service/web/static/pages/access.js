import { request, session } from "../api.js";
import { h } from "../dom.js";
import { words } from "../format.js";
import { ask, button, fetched, field, heading, panel, table } from "../widgets.js";

const nameField = field("Name", "name", { required: true, maxlength: 64, autocomplete: "off" });
const roleField = (value) => field("Role", "role", { choices: ["viewer", "operator", "admin"].map((role) => [role, words(role)]), value });

export const passwordField = (label, name, required = true) =>
  field(`${label}, 12 characters or more`, name, { type: "password", required, minlength: 12, maxlength: 256, autocomplete: "new-password" });

const newAccount = () => ask("New account", "Create", [nameField, roleField("operator"), passwordField("Password", "password")], (values) => request("accounts", "POST", values));

function newToken() {
  ask("New token", "Create", [nameField, roleField("viewer")], async (values) => {
    const { token } = await request("tokens", "POST", values);
    return h("div", h("p", "Copy it now. It cannot be shown again."), h("p", h("code.text", token)));
  });
}

function change({ name, role }) {
  const fields = [h("p", "This signs the account out everywhere."), roleField(role), passwordField("New password, if any", "password", false)];
  ask(`Change ${name}`, "Change", fields, (values) => request(`accounts/${encodeURIComponent(name)}`, "PATCH", { ...values, password: values.password || null }));
}

function holders(kind, verb, ...more) {
  const end = ({ name }) => ask(`${verb} ${name}`, verb, h("p", "Its access ends at once."), () => request(`${kind}/${encodeURIComponent(name)}`, "DELETE"));
  const actions = (holder) => (holder.name === session.user.name ? "You" : h("div.tools", more.map((make) => make(holder)), button(verb, () => end(holder))));
  const columns = { Name: ({ name }) => name, Role: ({ role }) => words(role), Actions: actions };
  return fetched(kind, (items) => table(`List of ${kind}`, items, columns, "There are none."));
}

export function access() {
  return [
    heading("Access", button("New account", newAccount), button("New token", newToken)),
    h(
      "div.columns",
      panel("Accounts, for people", holders("accounts", "Remove", (holder) => button("Change", () => change(holder)))),
      panel("Tokens, for programs", holders("tokens", "Revoke")),
    ),
  ];
}
