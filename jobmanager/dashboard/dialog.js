// A modal form that sends a request, and shows its result.

import { h, render } from "./dom.js";
import { button } from "./widgets.js";

/**
 * @typedef {object} Choice A button that sends the form.
 * @property {string} label
 * @property {string} [look]
 * @property {(form: FormData) => Promise<Child>} run Null closes the dialog; all else is shown.
 * @property {boolean} [again] The form stays, to be sent once more.
 */

/**
 * @param {string} label
 * @param {View} control
 * @param {string} [hint]
 */
export function field(label, control, hint) {
  return h("label.field", {}, h("span", {}, label), control, hint && h("span.note", {}, hint));
}

/**
 * @param {string} name
 * @param {string} label
 */
export const tick = (name, label) =>
  h("label.tick", {}, h("input", { type: "checkbox", name }), label);

/**
 * @param {string} title
 * @param {Child} fields
 * @param {Choice[]} choices
 * @param {string} [look]
 */
export function openDialog(title, fields, choices, look = "") {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  dialog.className = look;
  dialog.ariaLabel = title;
  dialog.onclose = () => dialog.remove();

  /** @param {SubmitEvent} event */
  async function send(event) {
    event.preventDefault();
    const form = new FormData(/** @type {HTMLFormElement} */ (event.target), event.submitter);
    const choice = choices[Number(form.get("choice"))];
    draw({ busy: true, outcome: h("p.note", {}, "Waiting for the JobManager…") });
    try {
      const outcome = await choice.run(form);
      if (outcome === null) return dialog.close();
      draw({ outcome, done: !choice.again });
    } catch (error) {
      draw({
        outcome: h("pre.refusal", {}, error instanceof Error ? error.message : String(error)),
      });
    }
    dialog.querySelector("footer")?.querySelector("button")?.focus();
  }

  /** @param {{outcome?: Child, busy?: boolean, done?: boolean}} state */
  function draw({ outcome = null, busy = false, done = false }) {
    const buttons = choices.map(({ label, look: tone }, value) =>
      h("button.button", { class: tone, name: "choice", value, disabled: busy }, label),
    );
    render(
      dialog,
      h(
        "form",
        { onsubmit: send },
        h("h2", {}, title),
        h("div.fields", { hidden: done }, fields),
        h("div.outcome", { role: "status" }, outcome),
        h(
          "footer.buttons",
          {},
          button("Close", () => dialog.close()),
          !done && buttons,
        ),
      ),
    );
  }

  draw({});
  dialog.showModal();
}
