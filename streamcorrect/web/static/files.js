// The list of files, and their renders.
import { fill, make, showLines } from "./dom.js";
import { address } from "./server.js";

export function showFiles(element, { files, shown, is_local }, act) {
  const mark = (file) => (file.is_rendering ? "rendering" : file.is_up_to_date ? "rendered" : "");
  const rows = files.map((file) => ({ id: file.id, name: file.name, mark: mark(file), isShown: file.id === shown?.id }));
  const row = ({ id, name, mark, isShown }) => {
    const open = make("button", { className: "name", ariaPressed: isShown, onclick: () => act("show", id) }, name);
    const remove = make("button", { ariaLabel: `Remove ${name}`, onclick: () => act("remove", id) }, "×");
    return make("li", {}, open, make("small", {}, mark), ...(is_local ? [] : [remove]));
  };
  fill(element.querySelector(".files"), rows, () => rows.map(row));
  element.querySelector(".for-all").hidden = files.length < 2;
}

export function showRenders(element, { files, shown, is_local }, canSave) {
  const part = (selector) => element.querySelector(selector);
  showLines(part("#status"), files.flatMap((file) => file.status));

  for (const [copy, isItsKind] of [[part("#preview"), !shown?.is_still], [part("#photo"), shown?.is_still]]) {
    const source = shown?.copy && isItsKind ? address(`files/${shown.id}/copies/${shown.copy}`) : "";
    copy.hidden = !source;
    if (source && copy.src !== source) copy.src = source;
    if (!source) copy.pause?.();
  }

  const outputs = files.filter((file) => file.output).map((file) => {
    const label = file.is_up_to_date ? file.output : `${file.output} (earlier settings)`;
    return [`files/${file.id}/output`, file.output, label];
  });
  if (outputs.length > 1 && !is_local) outputs.unshift(["corrected.zip", "corrected.zip", "All, as a ZIP"]);
  const link = ([path, download, label]) => make("a", { href: address(path), download }, label);
  fill(part("#download"), outputs, () => (outputs.length ? ["Full quality:", ...outputs.map(link)] : []));

  part(".settings-file").hidden = !shown?.is_readable;
  part(".save").hidden = !canSave;
  if (shown?.is_readable) Object.assign(part(".save"), { href: address(`files/${shown.id}/settings`), download: shown.settings_name });
}
